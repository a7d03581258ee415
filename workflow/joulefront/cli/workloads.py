"""joulefront bench and joulefront qcd: the built-in benchmarks, which parse their own arguments."""

import importlib

import typer

from joulefront.cli.common import PASS_THROUGH

bench = typer.Typer(help="Run one built-in benchmark.", no_args_is_help=True)
qcd = typer.Typer(help="Lattice QCD on gauge configurations.", no_args_is_help=True)
for _group in (bench, qcd):
    _group.info.context_settings = {"token_normalize_func": str.lower}


def _forward(group: typer.Typer, name: str, package: str, first: list[str], text: str) -> None:
    @group.command(name, help=text, context_settings=PASS_THROUGH, add_help_option=False)
    def command(context: typer.Context) -> None:
        module = importlib.import_module(f"joulefront.workloads.{package}.__main__")
        raise typer.Exit(module.main([*first, *context.args]))


_forward(bench, "bandwidth", "ceilings", ["bandwidth"], "Streaming read and triad bandwidth.")
_forward(bench, "fma", "ceilings", ["fma"], "The peak rate of fused multiply-adds.")
_forward(bench, "transfer", "ceilings", ["transfer"], "Copies to and from a GPU.")
_forward(bench, "collectives", "collectives", [], "Latency of MPI collectives by message size.")
_forward(bench, "npb", "npb", [], "One of the five NAS kernels, in our own implementation.")
_forward(bench, "multigrid", "multigrid", [], "A 3-D multigrid on uneven subdomains.")
_forward(bench, "dslash", "qcd", ["dslash"], "The staggered Dirac operator, on fixed work.")
_forward(bench, "cg", "qcd", ["cg"], "A fixed number of conjugate-gradient iterations.")
_forward(bench, "solve", "qcd", ["solve"], "A solve to a given residual.")
_forward(bench, "trajectory", "qcd", ["trajectory"], "One whole RHMC trajectory.")
_forward(bench, "offload", "offload", [], "CUDA against OpenACC; without a GPU, only verified.")
_forward(qcd, "hmc", "qcd", ["hmc"], "RHMC trajectories, from a file of parameters.")
_forward(qcd, "measure", "qcd", ["measure"], "Observables of a gauge configuration.")
