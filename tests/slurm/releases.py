"""A stand-in for the commands of each release of Slurm, written from its source.

No program of these releases was run, except 22.05 in tests/cluster. The files that were read:
squeue/opts.c and print.c, api/job_info.c (scontrol/info_job.c later), api/node_info.c,
api/config_info.c, common/cpu_frequency.c and the plugins gpu/nvml and acct_gather_energy/rapl.
"""

import subprocess
from dataclasses import dataclass, field

RELEASES = (
    "22.05.11",
    "23.02.8",
    "23.11.11",
    "24.05.8",
    "24.11.7",
    "25.05.8",
    "25.11.7",
    "26.05.3",
)
BANNER = (
    "\x1b[1mWelcome to Example2\n+------+-----+\n| Docs | Help |\nQuota|Used\n2048\n"
    'a|b|c|d|e|f|g|h|i\nOn error: try srun --mpi=pmix\nCPUTot=1\n"Have a nice day\n\x1b[0m'
)


@dataclass
class StandIn:
    """Job 7 holds n1 with two GPUs and n2 with one. It is the last element of an array."""

    version: str
    exclusive: str = ""  # sbatch's option: node, user or topo
    governors: str = "OnDemand,Performance,UserSpace"
    banner: str = ""
    node_versions: dict = field(default_factory=dict)
    hides_details: bool = False

    def install(self, monkeypatch):
        monkeypatch.setattr(subprocess, "run", self._run)
        monkeypatch.setattr("getpass.getuser", lambda: "ada")
        monkeypatch.setenv("SLURM_JOB_ID", "7")
        return self

    def _run(self, command, **_):
        try:
            code, output, errors = 0, getattr(self, command[0])(*command[1:]), ""
        except PermissionError as error:
            code, output, errors = 1, "", f"{command[0]}: error: {error}\n"
        return subprocess.CompletedProcess(command, code, self.banner + output, errors)

    def _sharing(self):
        if self.version >= "26.05":
            return {"OverSubscribe": "NO", "Exclusive": self.exclusive.upper() or "NO"}
        shown = {"": "OK", "node": "NO"}.get(self.exclusive, self.exclusive.upper())
        return {"OverSubscribe": shown}

    def squeue(self, *options):
        if "--format=%i|%j" in options:
            return "5|a|b\n6|two\nlines|joulefront-1_x\n8|mine_joulefront-1_x\n9|joulefront-2_x\n"
        gres = "gres/gpu:3" if self.version >= "23.11" else "gres:gpu:3"
        job = self._sharing() | {"Partition": "work", "NumCPUs": "8", "State": "RUNNING"}
        job |= {"TimeUsed": "0:10", "TimeLeft": "59:50", "tres-alloc": "cpu=8,node=2"}
        job |= {f"tres-per-{each}": "N/A" for each in ("node", "task", "socket")}
        job |= {"tres-per-job": gres}
        elements = (("8", "7_1", "n[3-4]"), ("7", "7_2", "n[1-2]"))
        jobs = (job | {"JobID": a, "JobArrayID": b, "NodeList": c} for a, b, c in elements)
        names = options[-1].removeprefix("--Format=").replace(":|", "").split(",")
        return "".join("".join(f"{each.get(n, '')}|" for n in names) + "\n" for each in jobs)

    def scontrol(self, *words):
        if "config" in words:
            return (
                f"ClusterName             = c\nCpuFreqGovernors        = {self.governors}\n"
                "AccountingStorageType   = accounting_storage/slurmdbd\n"
                "AcctGatherEnergyType    = acct_gather_energy/rapl\n"
                f"MinJobAge               = 300 sec\nSLURM_VERSION           = {self.version}\n"
            )
        if "node" in words:
            return "".join(
                f"NodeName={name} Arch=x86_64\n   CPUAlloc=0 CPUEfctv=4 CPUTot=4\n"
                f"   NodeAddr={name} Version={self.node_versions.get(name, self.version)}\n"
                "   Comment=was CPUTot=64 Version=1.0\n\n"
                for name in words[-1].split(",")
            )
        if "partition" in words:
            return "PartitionName=work\n   AllocNodes=ALL Default=YES QoS=N/A\n"
        if self.hides_details:
            raise PermissionError("Access/permission denied")
        return (
            "JobId=7 ArrayJobId=7 ArrayTaskId=2 JobName=a|b\nGRES=gpu:9\n"
            "   JOB_GRES=gpu:a100-80gb:3\n"
            "     Nodes=n1 CPU_IDs=0-3 Mem=0 GRES=gpu:a100-80gb:2(IDX:0,2)\n"
            "     Nodes=n2 CPU_IDs=0-3 Mem=0 GRES=gpu:a100-80gb:1(IDX:1)\n"
            "   MinCPUsNode=1\n   Comment=\n     Nodes=n2 CPU_IDs=0 Mem=0 GRES=gpu:5\n\n"
        )

    def sinfo(self, *options):
        if "--format=%m|%f" in options:
            return "8000|(null)\n"
        node = "|work*|4|1|4|gpu:a100-80gb:4(S:0)|(null)|1:00:00|1-infinite\n"
        return f"n1{node}n2{node}"

    def sacctmgr(self, *words):
        cells = {"User": "ada", "Account": "physics", "DefaultAccount": "physics", "Cluster": "c"}
        cells |= {"Name": "normal", "MaxWall": "30:00" * ("qos" in words)}
        return "|".join(cells.get(n, "") for n in words[-1].partition("=")[2].split(",")) + "\n"

    def sacct(self, *words):
        step = "7.0" if words[-1].startswith("JobIDRaw,") else "7_2.0"
        return f"{step}|COMPLETED|400|2|90000\n"

    def srun(self, option):
        if option == "--version":
            return f"slurm {self.version}\n"
        return "MPI plugin types are...\n\tnone\n\tcray_shasta\n\tpmi2\n"

    def sbatch(self, *_):
        raise PermissionError("Invalid qos specification")
