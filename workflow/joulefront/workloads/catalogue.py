"""The built-in benchmarks, by their name in a config."""

from joulefront.workloads.ceilings import benchmark as ceilings
from joulefront.workloads.collectives import benchmark as collectives
from joulefront.workloads.multigrid import benchmark as multigrid
from joulefront.workloads.npb import benchmark as npb
from joulefront.workloads.offload import benchmark as offload
from joulefront.workloads.qcd import benchmark as qcd

BENCHMARKS = {
    "qcd": qcd.BENCHMARK,
    "ceilings": ceilings.BENCHMARK,
    "collectives": collectives.BENCHMARK,
    "npb": npb.BENCHMARK,
    "multigrid": multigrid.BENCHMARK,
    "offload": offload.BENCHMARK,
}
