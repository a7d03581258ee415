"""The `hmc` command: a Markov chain that can be killed, and resumed on any ranks.

Reference: commands, qcd hmc

`history.csv` has `accepted`, `dh`, `iterations`, `time_s`, the unsmeared loops, and for each quark
N its `eigenvalue_low_N`, `eigenvalue_high_N` and `condensate_N`. The printed errors allow for
autocorrelation, and are null if the chain is too short. A chain that accepted nothing gets a
`warning`.

A resumed chain is identical to the last bit on the same layout and device. You may change its steps
and tolerances, but not its physics, `seed`, `warmup` or `start`. Where file locks do not work
across hosts, resuming on another host first waits for 30 s.
"""

import os
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

import numpy as np

from joulefront.energy.marks import region
from joulefront.errors import BadInput
from joulefront.files import digest
from joulefront.workloads.qcd import observables, settings
from joulefront.workloads.qcd.devices import open_stage
from joulefront.workloads.qcd.hmc.dynamics import Dynamics, memory_needs, trajectory_seed
from joulefront.workloads.qcd.hmc.history import ChainHistory, read_columns, standard_error
from joulefront.workloads.qcd.hmc.parameters import Parameters, read_parameters
from joulefront.workloads.qcd.io.headers import Header, read_header
from joulefront.workloads.qcd.io.writing import write_links
from joulefront.workloads.qcd.lattice import lattice_name, parse_lattice
from joulefront.workloads.qcd.timed import timed
from joulefront.workloads.ranks import World, on_every_rank
from joulefront.workloads.result import Result

CHECKPOINT, HISTORY = "checkpoint.nersc", "history.csv"
_AVERAGED = ("plaquette", "rectangle", "polyakov", "condensate", "exp_minus_dh")
_PROGRESS_S = 5


def run_chain(ranks: World, path: Path, threads: int | None, device: str = "cpu") -> Result:
    parameters = on_every_rank(ranks, lambda: read_parameters(path))
    table = parameters.schedule.output / HISTORY
    history = on_every_rank(ranks, lambda: ChainHistory(table) if ranks.rank == 0 else None)
    try:
        with region("setup"):
            chain = Chain(ranks, parameters, threads, device, history)
        resumed_at = chain.done
        _, timing = timed(chain.stage, chain.run)
        means = on_every_rank(ranks, lambda: history and summary(table, parameters.schedule.warmup))
    finally:
        if history:
            history.close()
    details = chain.stage.details | {"output": str(table.parent), "resumed_at": resumed_at}
    details |= {"trajectories": chain.done, **chain.approximations(), **(means or {})}
    if details.get("acceptance") == 0:
        details["warning"] = "none was accepted, so the means are of one field: use more steps"
    return chain.stage.result(True, timing, details)


def summary(table: Path, warmup: int) -> dict[str, float | None]:
    """Means and their errors, over the trajectories that had a Metropolis step."""
    columns = {name: values[warmup:] for name, values in read_columns(table).items()}
    if not len(columns["dh"]):
        return {}
    columns["exp_minus_dh"] = np.exp(np.minimum(-columns["dh"], 300))
    means: dict[str, float | None] = {"acceptance": float(columns["accepted"].mean())}
    for name, values in columns.items():
        if name.startswith(_AVERAGED):
            means |= {name: float(values.mean()), f"{name}_error": standard_error(values)}
    return means


def _file_marks(path: Path, folder: Path) -> list[str]:
    """Digests of the file's path and of its first megabyte, which holds thousands of links."""
    marks = [digest(os.path.relpath(path, folder))]
    with suppress(OSError), path.open("rb") as file:
        marks.append(digest(file.read(2**20).hex()))
    return marks


class Chain:
    """Its state is the links and the trajectory's number, which also seeds the random numbers."""

    def __init__(
        self,
        ranks: World,
        parameters: Parameters,
        threads: int | None,
        device: str,
        history: ChainHistory | None,
    ) -> None:
        self._ranks, self._history = ranks, history
        self._theory, self._schedule = theory, schedule = parameters.theory, parameters.schedule
        checkpoint = schedule.output / CHECKPOINT
        resumes = ranks.bcast(checkpoint.exists())
        start = None if schedule.start in ("hot", "cold") else Path(schedule.start)
        field = on_every_rank(ranks, lambda: self._field(checkpoint if resumes else start, resumes))
        # Steps and tolerances may be tuned on the way: they leave the ensemble as it is.
        quarks = [(quark.mass, quark.flavours) for quark in theory.quarks]
        identity = [asdict(theory) | {"quarks": quarks}, schedule.seed, bool(schedule.sources)]
        self._ensemble = digest([*identity, schedule.warmup])
        self.done = self._number_of(field) if resumes else 0
        saved = field.header if resumes else None
        self._origin = on_every_rank(ranks, lambda: self._same_origin(start, saved))

        needs = memory_needs(theory, parameters.algorithm)
        self.stage = stage = open_stage(device, ranks, field.lattice, threads, needs)
        if schedule.start == "cold" and not resumes:
            links = stage.domain.zeros(4, 3, 3) + np.eye(3)
        else:
            links = stage.links(field.header, schedule.seed, as_stored=resumes)
        self._dynamics = Dynamics(stage, theory, parameters.algorithm, stage.gauge.upload(links))
        self._with_history(lambda history: history.keep(self.done, schedule.checkpoint_every))

    def _field(self, file: Path | None, resumes: bool) -> settings.Field:
        if resumes and file:
            header = read_header(file)
            stated = self._schedule.lattice
            if stated and parse_lattice(stated) != header.lattice:
                raise BadInput(
                    f"{file}: its lattice is {lattice_name(header.lattice)}, not {stated}; "
                    "choose another `output`"
                )
            return settings.Field(header.lattice, header)
        return settings.choose_field(self._schedule.lattice, file)

    def _same_origin(self, start: Path | None, checkpoint: Header | None) -> str:
        """Check that the start file has its old path or content, and return their digests."""
        schedule = self._schedule
        marks = _file_marks(start, schedule.output) if start else [schedule.start]
        recorded = dict(checkpoint.facts).get("CHAIN_START", "").lower() if checkpoint else ""
        if recorded and set(marks).isdisjoint(recorded.split()):
            raise BadInput(
                f"{schedule.output}: its chain did not start from {schedule.start}; "
                "put `start` back, or choose another `output`"
            )
        return recorded or " ".join(marks)

    def _number_of(self, field: settings.Field) -> int:
        assert field.header
        facts = dict(field.header.facts)
        number = facts.get("SEQUENCE_NUMBER", "")
        if facts.get("ENSEMBLE_ID", "").lower() != self._ensemble or not number.isdecimal():
            raise BadInput(
                f"{field.header.path}: belongs to a chain with another action, quarks, seed, "
                "warmup or measurements; choose another `output`"
            )
        return int(number)

    def _with_history(self, step: Callable[[ChainHistory], None]) -> None:
        on_every_rank(self._ranks, lambda: step(self._history) if self._history else None)

    def approximations(self) -> dict[str, str]:
        quarks, found = self._dynamics.quarks, {}
        for field in quarks.fields if quarks else []:
            poles = [len(r.shifts) for r in (field.heatbath, field.action, field.force)]
            low, high = field.quark.spectrum
            name = f"poles_{self._theory.quarks.index(field.quark) + 1}"
            found[name] = "heatbath {}, action {}, force {}".format(*poles)
            found[name] += f" on [{low:.4g}, {high:.4g}]"
        return found

    def run(self) -> None:
        schedule, reported = self._schedule, time.monotonic()
        while self.done < schedule.trajectories:
            row = self._advance()
            if self._history and time.monotonic() > reported + _PROGRESS_S:
                news = f"dH {row['dh']:.3g}, plaquette {row['plaquette']:.6f}"
                print(f"trajectory {self.done}: {news}", file=sys.stderr)
                reported = time.monotonic()

    def _advance(self) -> dict[str, float]:
        schedule, dynamics, number = self._schedule, self._dynamics, self.done + 1
        gauge, domain, seed = (
            dynamics.gauge,
            self.stage.domain,
            trajectory_seed(schedule.seed, number),
        )
        start = self.stage.clock()
        outcome = dynamics.trajectory(seed, metropolis=number > schedule.warmup)
        row = {"trajectory": number, "accepted": int(outcome.accepted), "dh": outcome.dh}
        row |= {"iterations": outcome.iterations, "time_s": round(self.stage.clock() - start, 6)}
        loops, links = observables.loop_means(gauge, dynamics.u), gauge.download(dynamics.u)
        row |= loops | observables.polyakov_loop(domain, links) | self._of_quarks(seed)
        self._with_history(lambda history: history.append(row))

        facts = loops | {"sequence_number": number, "ensemble_id": self._ensemble}
        facts |= {"chain_start": self._origin}
        if schedule.save_every and number % schedule.save_every == 0:
            name = f"gauge.{number:06d}.{schedule.save_format}"
            write_links(schedule.output / name, domain, links, facts)
        if number % schedule.checkpoint_every == 0 or number == schedule.trajectories:
            self._with_history(ChainHistory.sync)
            write_links(schedule.output / CHECKPOINT, domain, links, facts)
        self.done = number
        return row

    def _of_quarks(self, seed: int) -> dict[str, float]:
        """The eigenvalues are those at the trajectory's end, even if it was rejected."""
        action, sources, row = self._dynamics.quarks, self._schedule.sources, {}
        if not action:
            return {}
        backend = action.operator(self._dynamics.u) if sources else None
        for n, quark in enumerate(self._theory.quarks, 1):
            row[f"eigenvalue_low_{n}"], row[f"eigenvalue_high_{n}"] = action.spectra[quark]
            if backend:
                estimates = observables.condensate(backend, quark.mass, sources, seed)
                row[f"condensate_{n}"] = float(estimates.mean())
        return row
