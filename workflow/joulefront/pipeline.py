"""What the Snakefile needs: a checked study, its jobs, and the files that say they are done."""

import fcntl
import shlex
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import IO, Any

from joulefront import literature
from joulefront.analysis.confirmation import all_owed
from joulefront.bags.runtimes import read_runtimes
from joulefront.config.default import default_study, names_no_work
from joulefront.config.reading import Document, Mistake
from joulefront.config.site import Site
from joulefront.config.study import Study
from joulefront.errors import BadInput, JoulefrontError
from joulefront.files import digest, workflow_home
from joulefront.machine.topology import usable_cores
from joulefront.measure.fingerprint import files_of, signature
from joulefront.measure.plan import Plan
from joulefront.measure.spec import Spec

PACKAGE = Path(__file__).parent
DEFAULT_CONFIG = Path("config/config.yaml")
COMMAND = shlex.join([sys.executable, "-m", "joulefront"])


def resolve(
    config_files: Sequence[Path], overrides: Mapping[str, Any], site_file: Path | None
) -> Plan:
    """Check all that can be checked before any time is spent."""
    site = Document.read([site_file] if site_file else [])
    document = Document.read(config_files, overrides)
    spec = Spec(document.data, site.data)
    checked_site = site.parse(Site)
    if names_no_work(document.data):
        document.parse(Study)
        defaults, spec.skipped = default_study(usable_cores(), checked_site)
        repeats = defaults["repeats"] | (document.data.get("repeats") or {})
        document.data |= defaults | {"repeats": repeats}
    study = document.parse(Study)
    try:
        _check_files(study)
        plan = Plan(spec)
        plan.remeasure(study.remeasure)
    except Mistake as mistake:
        raise document.locate(mistake) from None
    code = [signature(path)[:2] for path in files_of(PACKAGE)]
    spec.state = digest([plan.fingerprint, plan.skipped, code])
    return plan


def _check_files(study: Study) -> None:
    literature.check(literature_files(study))
    for bag in study.bags.values():
        if bag.runtimes:
            read_runtimes(bag.runtimes)
    if not study.energy.sysfs.is_dir():
        raise Mistake(("energy", "sysfs"), f"{study.energy.sysfs} is no folder")
    if study.results.exists() and not study.results.is_dir():
        raise Mistake(("results",), f"{study.results} is no folder")


def literature_files(study: Study) -> list[Path]:
    if study.literature is None:
        return sorted((workflow_home() / "resources/literature").glob("*.txt"))
    files = []
    for path in study.literature:
        found = [f for f in files_of(path) if f == path or not f.name.startswith((".", "README"))]
        if not found:
            raise BadInput(f"{path}: the folder holds no literature file")
        files += found
    return files


class Files:
    """The paths of a results folder that rules refer to."""

    def __init__(self, results: Path) -> None:
        self.results = results
        self.spec = results / "state/study.json"
        self.tabulated = results / "state/tables.done"

    def table(self, *names: str) -> list[Path]:
        return [self.results / f"tables/{name}.parquet" for name in names]

    def stamp(self, stage: str, allocation: str = "{allocation}") -> Path:
        return self.results / f"state/{stage}-{allocation}.done"

    def log(self, name: str) -> Path:
        return self.results / f"logs/{name}.log"


def expire_stamps(plan: Plan, files: Files) -> None:
    """The journal, not Snakemake's metadata, says what is left: a stamp that it belies goes."""
    for name, allocation in plan.allocations().items():
        if plan.open_cases(allocation):
            files.stamp("measure", name).unlink(missing_ok=True)
    journal = [*plan.journal.files(), *filter(Path.exists, [plan.journal.folder])]
    if files.tabulated.exists():
        built = files.tabulated.stat().st_mtime_ns
        if any(path.stat().st_mtime_ns > built for path in journal):
            files.tabulated.unlink()


def confirmation_stamps(plan: Plan, files: Files) -> list[Path]:
    """One for each allocation that owes fresh launches, or that may once it is measured."""
    owing = {case.allocation for case in plan.cases.values() if case.ranked}
    if not plan.open_cases():
        owing = {case.allocation for case in all_owed(plan)}
    stamps = [files.stamp("confirm", str(allocation)) for allocation in sorted(owing)]
    for stamp in stamps:
        stamp.unlink(missing_ok=True)
    return stamps


def is_finished(plan: Plan, files: Files) -> bool:
    """Whether the report is that of this study, and of all that the journal holds."""
    page = files.results / "report.html"
    if not (page.exists() and files.tabulated.exists() and files.spec.exists()):
        return False
    newest = max(path.stat().st_mtime for path in [files.spec, *plan.journal.files()])
    return page.stat().st_mtime >= newest and Spec.read(files.spec) == plan.spec


def claim(files: Files) -> IO[str]:
    """Hold the results folder while the returned file is open. `kill -9` leaves no stale lock."""
    files.spec.parent.mkdir(parents=True, exist_ok=True)
    lock = (files.spec.parent / "run.lock").open("a")
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        lock.close()
        raise JoulefrontError(
            f"another run is using {files.results}. Wait for it, or choose another `results` folder"
        ) from None
    except OSError:
        pass  # some cluster file systems have no locks, and the journal needs none
    return lock
