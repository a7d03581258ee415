"""Resolve the study, and say what it will cost and what it found."""

import atexit
import os
import sys
from pathlib import Path

from snakemake.cli import get_profile_dir

from joulefront import pipeline
from joulefront.errors import JoulefrontError
from joulefront.inputs.arguments import flag_values
from joulefront.measure.cost import cost


def site_file():
    """The site.yaml beside the chosen profile, or beside this folder's default one."""
    names = flag_values(["--profile"], sys.argv) or [os.environ.get("SNAKEMAKE_PROFILE")]
    found = names[0] and get_profile_dir(names[0])
    path = (found[0] if found else Path("profiles/default")) / "site.yaml"
    return path if path.exists() else None


def resolve():
    if not workflow.modifier.is_main_snakefile():
        return pipeline.resolve([], config, site_file())
    given = [Path(os.path.relpath(path)) for path in workflow.config_settings.configfiles]
    files = given or [path for path in [pipeline.DEFAULT_CONFIG] if path.exists()]
    return pipeline.resolve(files, workflow.config_settings.config, site_file())


def will_run_jobs():
    passive = ("--dag", "--rulegraph", "--filegraph", "--d3dag", "--lint", "--report", "--list")
    passive += ("--summary", "--detailed-summary", "--unlock", "--delete", "--conda-create")
    is_passive = any(word.startswith(passive) for word in sys.argv)
    return not (workflow.output_settings.dryrun or is_passive)


def say_what_was_found():
    """At exit, so that these are the run's last lines even when nothing had to be done."""
    if pipeline.is_finished(PLAN, FILES):
        from joulefront.report.summary import summarise

        print(f"\n{summarise(FILES.results)}", flush=True)


try:
    PLAN = resolve()
    FILES = pipeline.Files(PLAN.study.results)
    if will_run_jobs():
        RESULTS_LOCK = pipeline.claim(FILES)
        atexit.register(say_what_was_found)
except JoulefrontError as error:
    print(f"error: {error}", file=sys.stderr, flush=True)
    os._exit(error.exit_status)  # Snakemake would add a traceback and another status

CONFIRMING = "confirm" in (workflow.dag_settings.targets if workflow.dag_settings else ())
MEASURED = [FILES.stamp("measure", name) for name in PLAN.allocations()]
CONFIRMED = pipeline.confirmation_stamps(PLAN, FILES) if CONFIRMING else []
JOULEFRONT = pipeline.COMMAND
ENVIRONMENT = "../../envs/joulefront.yaml"

pipeline.expire_stamps(PLAN, FILES)
print(*PLAN.skipped, cost(PLAN), sep="\n", file=sys.stderr)

# A measuring job takes all of this resource and every other job a little, so none runs beside it.
WHOLE_MACHINE = 100
workflow.register_resource("machine", WHOLE_MACHINE)


wildcard_constraints:
    allocation=r"[cg]pu-\d+",
