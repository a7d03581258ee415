"""Tables with chosen figures, for the very cases that a config would give on a large machine."""

import json
from dataclasses import asdict
from datetime import UTC, datetime
from pathlib import Path

import yaml

from joulefront.cases.expansion.expand import expand
from joulefront.cases.spec import Spec
from joulefront.cases.target import Target
from joulefront.claims.assessment import assess
from joulefront.claims.claim_files import read_claims
from joulefront.claims.subjects import StudyTables
from joulefront.config.site import Site
from joulefront.schedulers.base import Pool
from joulefront.schedulers.local import Local
from joulefront.store.parquet import write_table
from joulefront.store.schemas import TABLES
from report import constructed

MEASURED = constructed.MEASURED | {"energy_boundary": "node"}
MODELLED = constructed.MODELLED
STEADY = (0.998, 1.002, 0.999, 1.0, 1.001, 0.9985, 1.0015)
NOISY = (0.125, 8.0, 0.3, 1.0, 3.0, 0.2, 5.0)


class LargeMachine(Local):
    """Stands in for a node with many cores, GPUs and clock control."""

    def pool(self, device):
        return Pool("a large machine", 1, 64, 64, 4 * (device == "gpu"))

    def knob_status(self, knob):
        return None


class Constructed(constructed.Study):
    def __init__(self, folder, kind=MEASURED, cpu="Some CPU"):
        super().__init__(folder, kind)
        folder.mkdir(exist_ok=True)
        self.config = {}
        self.fact("cpu_model", cpu)

    def cases_of(self, **config):
        self.config |= config
        target = Target(LargeMachine("large", Site(), Path("/sys")), {})
        target.launcher_of = lambda name: ["mpiexec"]
        return expand(Spec(config), target)[0]

    def launched(self, case, time=1.0, energy=None, shares=STEADY, metrics=None, **columns):
        """A launch for each share. A figure is a list by launch, or is multiplied by the shares."""

        def each(figure):
            return figure if isinstance(figure, list) else [figure * share for share in shares]

        times, job = each(time), columns.pop("job", "job")
        energies = each(energy) if energy else [100 * time_s for time_s in times]
        row = self.case(
            sorted(times)[len(times) // 2],
            sorted(energies)[len(times) // 2],
            case.group,
            case.variant,
            case.layout,
            program=case.program,
            label=case.label,
            factors=json.dumps(case.factors),
            n=len(times),
            times_s=times,
            cpu_times_s=each(columns.pop("cpu", time)),
            energies_j=energies,
            rounds=[f"{job}/{round_}" for round_ in range(len(times))],
            cores_per_node=64,
            on_front=False if case.ranked else None,
        )
        row |= columns
        for round_, (time_s, energy_j) in enumerate(zip(times, energies, strict=True)):
            launch = self.launch(row, round_, job, time_s=time_s, energy_j=energy_j)
            for name, figure in (metrics or {}).items():
                unit = "s" * name.endswith("_s")
                self.add(
                    "metrics", launch_id=launch, name=name, value=each(figure)[round_], unit=unit
                )
        return row

    def launch(self, case, round_, job="job", **columns):
        launch_id = f"{job}-{len(self.tables['launches'])}"
        sound = {"current": True, "status": "ok", "phase": "measure", **self.kind}
        where = {"session_id": job, "round": round_, "started": datetime(2026, 1, 2, tzinfo=UTC)}
        self.add(
            "launches", launch_id=launch_id, case_id=case["case_id"], **sound | where | columns
        )
        return launch_id

    def bag(self, name, config=None, **columns):
        self.config.setdefault("bags", {})[name] = {"run": "true"} | (config or {})
        return self.add("bags", bag=name, failed=0, run_tasks=100, **self.kind | columns)

    def write(self):
        """Only the tables that have rows: writing the others would take most of the time."""
        for name in {"cases", *filter(self.tables.get, self.tables)}:
            schema = (TABLES | {"works": constructed.WORKS})[name]
            write_table(self.folder / f"tables/{name}.parquet", self.tables[name], schema)
        (self.folder / "state").mkdir(exist_ok=True)
        (self.folder / "state/study.json").write_text(json.dumps(asdict(Spec(self.config))))
        return self.folder

    def claims_file(self, **claims):
        path = self.folder / "own.yaml"
        path.write_text(yaml.safe_dump(claims, sort_keys=False))
        return path

    def assessed(self, *claims):
        return assess(claims, StudyTables(self.write()))

    def verdict(self, **claim):
        """The row of one claim, with its evidence."""
        file = self.claims_file(own={"says": "It is so."} | claim)
        (found,) = self.assessed(*read_claims([], founding=file))
        return found.row | {"rows": found.evidence}
