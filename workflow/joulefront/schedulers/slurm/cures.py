"""The cures for faults that come from how Slurm is set up."""

CURES = {
    "refused": "Set `account` and `partitions` in the profile's site.yaml to your own",
    "cpus": (
        "Ask an administrator to compare the node's line in slurm.conf with what `slurmd -C` "
        "prints. Until then, give `ranks` and `threads` that fit the real node"
    ),
    "launch": "`srun --mpi=list` shows the plugins that `launcher: srun --mpi=NAME` may name",
    "mpi": (
        "Set `launcher` in the profile's site.yaml to `srun --mpi=NAME` with your MPI's plugin "
        "(see `srun --mpi=list`), or to the MPI's own mpiexec. List its `modules` there too"
    ),
    "binding": (
        "Ask an administrator for task/affinity in Slurm's TaskPlugin, and for nodes that are "
        "declared with their real threads per core. Or set `launcher` in the profile's site.yaml "
        "to your MPI's mpiexec, which binds by itself"
    ),
    "cards": (
        "Set CUDA_VISIBLE_DEVICES nowhere, login scripts included, and set "
        "CUDA_DEVICE_ORDER=PCI_BUS_ID. If it remains, ask an administrator whether gres.conf lists "
        "the cards in the order of `nvidia-smi`"
    ),
    "accounting": (
        "Do not trust energies whose source is sacct. Ask an administrator to check "
        "AcctGatherEnergyType and its plugin's settings in acct_gather.conf"
    ),
    "cpu_mhz": (
        "Ask an administrator whether `srun --cpu-freq` works here. It needs task binding, "
        "UserSpace in CpuFreqGovernors, and a cpufreq driver that has that governor"
    ),
    "gpu_mhz": (
        "Ask an administrator whether `srun --gpu-freq` works here. It needs AutoDetect=nvml in "
        "gres.conf, and ConstrainDevices=yes in cgroup.conf"
    ),
}
