"""Which of sacct's columns, under its own or another name, gives which of our fields."""

from typing import NamedTuple

from joulefront.errors import BadInput
from joulefront.inputs.cells import name_key, split_unit
from joulefront.units import JOULES, SECONDS, unit_factor

# The names of each field, without case or punctuation. Of two in one file, the earlier is read.
_NAMES = {
    "id": "jobid jobidraw idjob slurmjobid jobnumber id job",
    "name": "jobname name",
    "user": "user username uid userid",
    "cluster": "cluster",
    "partition": "partition queue",
    "state": "state jobstate status",
    "submit": "submit submittime timesubmit submitted",
    "start": "start starttime timestart started",
    "end": "end endtime timeend ended",
    "elapsed_s": "elapsedraw elapsed elapsedtime runtime wallclockused walltimeused duration",
    "limit_s": "timelimit timelimitraw wallclockreq walltimereq reqwalltime requestedtime",
    "nodes": "nnodes allocnodes nodesalloc numnodes nodesused nodes",
    "asked_nodes": "reqnodes nodesreq",
    "cpus": "alloccpus ncpus cpusalloc numcpus processorsused cpus cores ncores processors",
    "asked_cpus": "reqcpus cpusreq processorsreq",
    "gpus": "allocgpus ngpus numgpus gpus gpusreq reqgpus",
    "core_s": "cputimeraw cputime",
    "cpu_s": "totalcpu cpuused",
    "user_s": "usercpu",
    "system_s": "systemcpu",
    "energy_j": "consumedenergyraw consumedenergy energyconsumed energy",
    "tres": "alloctres tresalloc",
    "hosts": "nodelist",
    "folder": "workdir workingdirectory",
    "submit_line": "submitline",
}
_FIELDS = {
    name: (field, rank) for field in _NAMES for rank, name in enumerate(_NAMES[field].split())
}
_IN_MINUTES = ("timelimit", "timelimitraw")
# These can hold a separator or a line break, which sacct prints as it is. The likeliest is first.
_FREE_TEXT = ("jobname", "name", "submitline", "constraints", "comment", "workdir", "extra")
_LISTS = ("tres", "nodelist", "flags", "gres", "comment", "partition")

# What to add to sacct's --format for a figure that is lacking.
SOURCES = {
    "state": "State",
    "core_s": "Elapsed and AllocCPUS, or CPUTimeRAW",
    "node_s": "Elapsed and NNodes",
    "cpu_s": "TotalCPU, Elapsed and AllocCPUS, from sacct without -X",
    "limit_s": "Timelimit and Elapsed",
    "hosts": "NodeList, Start, End and AllocCPUS",
}


class Column(NamedTuple):
    place: int
    heading: str
    unit: float  # of a plain number in it, in seconds or joules

    @property
    def is_whole(self) -> bool:
        """Whether sacct writes only whole numbers in it."""
        return name_key(self.heading).endswith(("raw", "cpus", "nodes"))


def find(headings: list[str], cut_short: bool = False) -> dict[str, Column]:
    """The column of each field that has one. The fixed-width form has headings `cut_short`."""
    found = []
    for place, heading in enumerate(headings):
        key, unit = name_key(heading), ""
        if key not in _FIELDS:
            stem, unit = split_unit(heading)
            key = name_key(stem)
        if key not in _FIELDS and cut_short and len(key) >= 10:
            key = max((name for name in _FIELDS if name.startswith(key)), key=len, default=key)
        if key in _FIELDS:
            field, rank = _FIELDS[key]
            size = 60.0 if key in _IN_MINUTES else 1.0
            try:
                size = (
                    unit_factor(unit, JOULES if field == "energy_j" else SECONDS) if unit else size
                )
            except BadInput:
                continue
            found.append((rank, place, field, Column(place, heading, size)))
    return {field: column for _, _, field, column in sorted(found, reverse=True)}


def free_text(headings: list[str], separator: str) -> list[int]:
    """The places of the columns in which the separator may stand."""
    keys = [name_key(heading) for heading in headings]
    places = [keys.index(name) for name in _FREE_TEXT if name in keys]
    lists = [place for place, key in enumerate(keys) if any(part in key for part in _LISTS)]
    return list(dict.fromkeys(lists + places if separator == "," else places + lists))
