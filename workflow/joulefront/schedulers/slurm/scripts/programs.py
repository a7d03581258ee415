"""Tells the commands that do a script's work from those that prepare it or tidy up."""

import re
from collections.abc import Sequence

from joulefront.schedulers.slurm.scripts.options import names
from joulefront.schedulers.slurm.scripts.words import ShellWord

SUBMITTING = names("sbatch salloc scancel scrontab strigger qsub")
_HOUSEKEEPING = SUBMITTING | names(
    """. : [ alias awk basename bc break builtin bunzip2 bzip2 cat cd chgrp chmod chown clear cmp
    column conda continue cp curl cut date deactivate activate df diff dirname dos2unix du echo
    egrep env exec exit expr false file find free getconf getopts git grep gunzip gzip hash head
    hostname id ip jobs kill ldd lfs ln logger ls lscpu lsmem lspci lstopo mail mailx mamba mapfile
    md5sum micromamba mkdir mkfifo mktemp ml module mv nl nproc numactl numastat paste pkill popd
    printenv printf ps pushd pwd read readarray readlink realpath return rm rmdir rsync sacct sbcast
    scontrol scp sed seff seq set sgather sha256sum shift shopt sinfo sleep sort source spack squeue
    sstat stat sync tac tail tar tee test top touch tr trap tree true type ulimit umask uname uniq
    unset unxz unzip uptime vmstat wait wc wget which whoami xargs xz zcat zip zstd pip pip3
    nvidia-smi rocm-smi amd-smi rocminfo nvidia-cuda-mps-control ompi_info xthi xthi_mpi
    hybrid_check make cmake cc CC c++ gcc g++ gfortran ftn icc icx ifort ifx nvcc hipcc mpicc mpicxx
    mpic++ mpif90 mpifort mpiicc mpiifort blockMesh decomposePar reconstructPar reconstructParMesh
    checkMesh setFields topoSet surfaceFeatures surfaceFeatureExtract foamDictionary"""
)
_SHELLS = names("bash sh")
_MAY_BE_SLOW = names("xargs sleep make cmake decomposePar reconstructPar reconstructParMesh")


def may_be_slow(words: Sequence[ShellWord]) -> bool:
    """Whether a command that is no candidate for tuning may still need much of the time limit."""
    if words[0].name == "find":
        return any(word.text in ("-exec", "-execdir") for word in words)
    return words[0].name in _MAY_BE_SLOW


def is_housekeeping(words: Sequence[ShellWord]) -> bool:
    """Whether a command is known to be no candidate for tuning."""
    name, arguments = words[0].name, [word.text for word in words[1:]]
    if name in ("env", "numactl"):
        return all(each.startswith("-") for each in arguments)
    if name in _HOUSEKEEPING or arguments in (["--version"], ["-V"], ["--help"]):
        return True
    if re.fullmatch(r"gmx(_\w+)?", name):
        return "mdrun" not in arguments and words[-1].is_known
    if name in _SHELLS and arguments[:1] == ["-c"] and arguments[1:]:
        commands = re.split(r"&&|\|\|?|[;\n]", arguments[1])
        return all(each.split()[0] in _HOUSEKEEPING for each in commands if each.strip())
    return arguments[-1:] in (["xthi"], ["hostname"]) and len(arguments) == 1  # behind a wrapper
