"""The paths of a results folder that rules refer to, and the check that they are ours."""

import os
import re
from contextlib import AbstractContextManager
from pathlib import Path

from joulefront.files import SCRATCH_NAME
from joulefront.schedulers.folder_lock import locked
from joulefront.store import claims, diagnosis, findings, manifest, schemas
from joulefront.store.journal import Journal
from joulefront.store.ownership import in_the_way, is_our_table, require_replaceable

OTHER_RESULTS = "choose another `results` folder"
_TABLES = [name for each in (schemas, diagnosis, findings, claims) for name in each.TABLES]
_TABLES += ["works", "citations"]
_FOLDERS = ["journal", "tables", "figures", "figures/captions", "recommended"]
_FOLDERS += ["state", "logs", "work", "outputs"]
# The names of our files that cannot be known by their content.
_JOBS = r"(measure|confirm|wave\d)-[cg]pu-\d+"
_NAMES = {
    "state": re.compile(
        r"study\.json|literature\.(ttl|json)|(searched|tables|claims|report)\.done"
        rf"|{_JOBS}\.(done|job-\d+)|bag-.+\.(plan|run|changes)"
    ),
    "logs": re.compile(
        r"(snakemake|study|searched|literature|tables|tuning|changes|schedules|claims|report"
        rf"|{_JOBS}-\d+|bag-.+-(plan|run))\.log"
    ),
}


class Files:
    def __init__(self, results: Path) -> None:
        self.results = results
        self.spec = results / "state/study.json"
        self.tabulated = results / "state/tables.done"
        self.searched = results / "state/searched.done"
        self.reported = results / "state/report.done"
        self.literature_list = results / "state/literature.json"
        self.snakemake = results / "state/.snakemake"
        self.page, self.graph = results / "report.html", results / "knowledge.ttl"
        self.figures = manifest.figures(results / "figures")
        self.scripts = manifest.scripts(results)
        self.mpi_settings = manifest.mpi_settings(results / "tuning")
        self._lock = results / "state/run.lock"

    def table(self, *names: str) -> list[Path]:
        return [self.results / f"tables/{name}.parquet" for name in names]

    def tables(self) -> list[Path]:
        return self.table(*_TABLES)

    def stamp(self, stage: str, allocation: str = "{allocation}") -> Path:
        return self.results / f"state/{stage}-{allocation}.done"

    def bag_stamp(self, stage: str, bag: str = "{bag}") -> Path:
        return self.results / f"state/bag-{bag}.{stage}"

    def outcome(self, stage: str, allocation: str = "{allocation}", part: str = "{part}") -> Path:
        """The output of one job. It is empty unless another job must follow."""
        return self.results / f"state/{stage}-{allocation}.job-{part}"

    def of_stage(self, stage: str, allocation: str) -> list[Path]:
        """The stamp of an allocation's stage, and the outcomes of its jobs so far."""
        outcomes = self.outcome(stage, allocation, "*")
        paths = [self.stamp(stage, allocation), *outcomes.parent.glob(outcomes.name)]
        return [path for path in paths if _NAMES["state"].fullmatch(path.name)]

    def _products(self) -> list[Path]:
        return [self.page, self.graph, *self.tables()]

    def require_own(self, *more_folders: str) -> None:
        """Refuse a folder in which Snakemake or a rule would replace a file of the user's."""
        for folder in (self.results / name for name in (*_FOLDERS, *more_folders)):
            if os.path.lexists(folder) and not folder.is_dir():
                raise in_the_way(folder, OTHER_RESULTS)
        require_replaceable(self._products(), OTHER_RESULTS)
        if not self._has_been_used():
            for folder_name, ours in _NAMES.items():
                paths = sorted((self.results / folder_name).glob("*"))
                require_replaceable((p for p in paths if ours.fullmatch(p.name)), OTHER_RESULTS)

    def _has_been_used(self) -> bool:
        """Every run leaves the lock's file. The others tell if `state` has been deleted."""
        journal = (path.name for path in Journal(self.results).files())
        has_journal = any(re.match(r"\d{8}T\d{6}\.\d{6}-", name) for name in journal)
        return self._lock.exists() or has_journal or is_our_table(*self.table("cases"))

    def remove_scratch(self) -> None:
        """Delete the half-written files that a killed process left behind."""
        products = {path.name for path in self._products()}
        for folder in (self.results, self.results / "tables", self.spec.parent):
            for path in folder.glob(".*"):
                found = SCRATCH_NAME.fullmatch(path.name)
                if found and (found[1] in products or _NAMES["state"].fullmatch(found[1])):
                    path.unlink()

    def log(self, name: str) -> Path:
        return self.results / f"logs/{name}.log"

    def claim(self) -> AbstractContextManager[None]:
        """Keep a second run out of the folder."""
        self.spec.parent.mkdir(parents=True, exist_ok=True)
        refusal = f"another run is using {self.results}"
        return locked(self._lock, refusal, ", or choose another `results`")
