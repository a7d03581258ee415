#!/bin/bash
# A real two-node Slurm, as the first process of private namespaces. It ends with its input.
# usage: boot.sh FOLDER PYTHON accounting|plain
set -euo pipefail
folder=$1 python=$2 kind=$3
here=$(dirname "$(realpath "$0")")
cd "$folder"
mkdir -p etc log state db munge spool/n{1,2} dev sys
exec 3>&1 >log/boot.log 2>&1

await() {
  for _ in $(seq 900); do eval "$1" >/dev/null 2>&1 && return; sleep 0.1; done
  echo "timed out: $1"
  exit 1
}

ip link set lo up
ip addr add 127.0.0.2/8 dev lo  # getaddrinfo does not count 127.0.0.1 as an address
hostname login
printf '127.0.0.1 localhost\n127.0.0.2 login\n127.0.0.11 n1\n127.0.0.12 n2\n' >hosts
mount --bind hosts /etc/hosts
mount --bind etc /etc/slurm
mount -t tmpfs none /sys/fs/cgroup  # the host's cgroups stay out of reach

cat >etc/slurm.conf <<END
ClusterName=toy
SlurmctldHost=login(127.0.0.2)
SlurmUser=root
AuthInfo=socket=$folder/munge/socket
StateSaveLocation=$folder/state
SlurmdSpoolDir=$folder/spool/%n
SlurmctldPidFile=$folder/slurmctld.pid
SlurmdPidFile=$folder/slurmd-%n.pid
SlurmctldLogFile=$folder/log/slurmctld.log
SlurmdLogFile=$folder/log/slurmd-%n.log
TmpFS=$folder/spool/%n
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
JobAcctGatherType=jobacct_gather/linux
SelectType=select/cons_tres
SelectTypeParameters=CR_Core
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_min_interval=0,sched_interval=1
MailProg=/bin/true
KillWait=2
MinJobAge=3600
ReturnToService=2
GresTypes=gpu
NodeName=n1 NodeAddr=127.0.0.11 Port=6821 CPUs=4 RealMemory=8000 Gres=gpu:fake-80gb:2
NodeName=n2 NodeAddr=127.0.0.12 Port=6822 CPUs=4 RealMemory=8000 Gres=gpu:fake-80gb:2
PartitionName=cpu Nodes=n1,n2 Default=YES MaxTime=60 State=UP
PartitionName=gpu Nodes=n1,n2 MaxTime=60 State=UP
END
for node in n1 n2; do
  for gpu in 0 1; do mknod "dev/$node-gpu$gpu" c 1 3; done
  echo "NodeName=$node Name=gpu Type=fake-80gb File=$folder/dev/$node-gpu[0-1]" >>etc/gres.conf
done
echo CgroupPlugin=cgroup/v1 >etc/cgroup.conf

(umask 077; head -c 128 /dev/urandom >munge/key)
munged --foreground --force --key-file=munge/key --socket="$folder/munge/socket" \
  --pid-file=munge/pid --seed-file=munge/seed &
await "munge -n -S munge/socket"

if [ "$kind" = accounting ]; then
  # Slurm's Cray plugin has its path built in, so /sys gets a folder more.
  mount --rbind /sys sys
  mount -t tmpfs none /sys
  for part in sys/*; do mkdir "/$part"; mount --rbind "$part" "/$part"; done
  umount --lazy sys
  nice -n -20 "$python" "$here/counters.py" /sys/cray/pm_counters &
  database=(--no-defaults --datadir="$folder/db" --innodb-log-file-size=8M --user=root)
  database+=(--innodb-flush-log-at-trx-commit=0)
  # Slurm lists associations by a stored procedure, which needs the system's tables.
  mariadb-install-db "${database[@]}" --skip-test-db --skip-name-resolve
  mariadbd "${database[@]}" --skip-grant-tables --socket="$folder/db.socket" \
    --bind-address=127.0.0.1 --pid-file="$folder/db.pid" &
  await "mariadb --no-defaults -S db.socket -e 'select 1'"
  (umask 077; cat >etc/slurmdbd.conf) <<END
AuthInfo=socket=$folder/munge/socket
DbdHost=login
SlurmUser=root
StorageType=accounting_storage/mysql
StorageHost=127.0.0.1
StorageUser=root
PidFile=$folder/slurmdbd.pid
LogFile=$folder/log/slurmdbd.log
END
  cat >>etc/slurm.conf <<END
AcctGatherEnergyType=acct_gather_energy/pm_counters
AccountingStorageType=accounting_storage/slurmdbd
AccountingStorageHost=login
AccountingStoragePass=$folder/munge/socket
AccountingStorageTRES=gres/gpu
END
  slurmdbd -D &
  await "ss -ltn | grep -q :6819"
  sacctmgr -i add cluster toy
  sacctmgr -i add account bench
  sacctmgr -i add user root account=bench
fi

slurmctld -D &
await "ss -ltn | grep -q :6817"
for node in n1 n2; do unshare --uts sh -c "hostname $node; exec slurmd -D -N $node" & done
await '[ "$(sinfo -h -N -p cpu -o %T | grep -cx idle)" = 2 ]'
echo ready >&3
cat >/dev/null  # when this process ends, the kernel ends all the others
