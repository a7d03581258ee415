"""Check all that can be checked before any time is spent."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import joulefront
from joulefront import literature, schedulers
from joulefront.bags.runtimes import read_runtimes
from joulefront.cases.fingerprint import files_of
from joulefront.cases.plan import Plan
from joulefront.cases.spec import Spec
from joulefront.claims.claim_files import read_claims
from joulefront.config.default import default_study, names_no_work
from joulefront.config.reading import Mistake, YamlDocument
from joulefront.config.settling import at, settled_site, settled_study
from joulefront.config.site import DEFAULT_MPI, Site
from joulefront.config.study import Study
from joulefront.errors import BadInput
from joulefront.files import digest, file_digest, workflow_home
from joulefront.launch.dependencies import signature
from joulefront.machine import modules
from joulefront.machine.mpi import identify, own_tool
from joulefront.schedulers.base import Scheduler


@contextmanager
def located(document: YamlDocument) -> Iterator[None]:
    try:
        yield
    except Mistake as mistake:
        raise document.locate(mistake) from None


def resolve(
    config: YamlDocument,
    site: YamlDocument,
    executor: str | None = None,
    conda: bool = False,
    surveyed: Scheduler | None = None,
) -> Plan:
    """With `conda`, the default MPI is that of the rules' environment, which may not exist yet.

    `surveyed` is the site's scheduler, if the caller has asked it about its nodes already.
    """
    own = own_tool("mpiexec")
    family = "mpich" if conda else own and identify(own).family
    spec = _on_site(config, site, executor, family, surveyed)
    if conda:
        spec.system[f"mpi {DEFAULT_MPI}"] = file_digest(workflow_home() / "envs/joulefront.yaml")
    if is_default := names_no_work(config.data):
        scheduler = schedulers.restore(
            spec.cluster_facts, spec.site, config.parse(Study).energy.sysfs
        )
        cores, gpus = scheduler.pool("cpu").cores, scheduler.pool("gpu").gpus
        defaults, spec.skipped = default_study(cores, gpus, spec.site)
        repeats = defaults["repeats"] | (config.data.get("repeats") or {})
        config.data |= defaults | {"repeats": repeats}
    spec.lists_corners = not is_default
    study = config.parse(Study)
    with located(config):
        spec.config = settled_study(config.data, study)
        with at("energy", "meter_command"):
            spec.study.energy.sensors()
        _check_files(study)
        plan = Plan(spec)
        plan.remeasure(study.remeasure)
    place = [str(Path.cwd()), str(study.results)]  # the commands to paste hold paths
    spec.state = digest([plan.fingerprint, plan.skipped, _own_code(), place])
    return plan


@cache
def _own_code() -> list[tuple[int, ...]]:
    """It changes with an upgrade, which must make the tables and the report again."""
    return [signature(path)[:2] for path in files_of(Path(joulefront.__file__).parent)]


def _on_site(
    config: YamlDocument,
    document: YamlDocument,
    executor: str | None,
    family: str | None,
    surveyed: Scheduler | None,
) -> Spec:
    site = document.parse(Site)
    try:
        modules.load(site.modules)
    except BadInput as error:
        raise document.locate(Mistake(("modules",), str(error))) from None
    with located(document):
        data = settled_site(document.data)
        scheduler = surveyed or schedulers.detect(Site.model_validate(data), executor=executor)
        saved = scheduler.saved()
    if launcher := not site.launcher and scheduler.default_launcher(family):
        data["launcher"] = launcher
    return Spec(config.data, data, saved)


def _check_files(study: Study) -> None:
    literature.check(literature_files(study))
    if study.claims:
        read_claims(study.claims)
    for bag in study.bags.values():
        if bag.runtimes:
            read_runtimes(bag.runtimes, bag.kind)
    if not study.energy.sysfs.is_dir():
        raise Mistake(("energy", "sysfs"), f"{study.energy.sysfs} is no folder")
    for folder in study.baseline:
        if folder.resolve() == study.results.resolve():
            raise Mistake(
                ("baseline",), f"{folder} is this study's own folder; set other `results`"
            )
        if not (folder / "tables/cases.parquet").is_file():
            raise Mistake(("baseline",), f"{folder} is no results folder: it has no tables")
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
