# Resolve the study from what Snakemake was asked.
import logging
import os
import sys
from pathlib import Path

from snakemake.cli import get_profile_dir

from joulefront import secrets
from joulefront.config.reading import Document
from joulefront.errors import JoulefrontError
from joulefront.inputs.arguments import flag_values
from joulefront.machine.disks import explained
from joulefront.pipeline.run import CONFIRM, MEASURE, WHOLE_MACHINE, Call, JobsView, Run

PASSIVE_FLAGS = ("--dag", "--rulegraph", "--filegraph", "--d3dag", "--lint", "--report", "--list")
PASSIVE_FLAGS += ("--summary", "--detailed-summary", "--unlock", "--delete", "--conda-create")
USES_CONDA = any(each.name == "CONDA" for each in workflow.deployment_settings.deployment_method)

logging.raiseExceptions = False  # on a full disk, each line of Snakemake's log prints a traceback


def read_existing(*paths):
    return Document.read([path for path in paths if path.exists()])


def study_document():
    if not workflow.modifier.is_main_snakefile():
        return Document.read([], config)
    given = [Path(os.path.relpath(path)) for path in workflow.config_settings.configfiles]
    files = given or [path for path in [Path("config/config.yaml")] if path.exists()]
    return Document.read(files, workflow.config_settings.config)


def job_name():
    """The Slurm plugin names all jobs of a call alike, and has no public way to say how."""
    return getattr(getattr(workflow.scheduler, "_executor", None), "run_uuid", None)


def this_call():
    """Snakemake settles on executor and targets only after reading this file."""
    names = flag_values(["--profile"], sys.argv) or [os.environ.get("SNAKEMAKE_PROFILE")]
    default = Path("profiles/default")
    folder, settings = (names[0] and get_profile_dir(names[0])) or (
        default,
        default / "config.yaml",
    )
    executors = flag_values(["--executor", "-e"], sys.argv)
    executor = executors[0] if executors else read_existing(settings).data.get("executor")
    plans = not any(word.startswith(PASSIVE_FLAGS) for word in sys.argv)
    return Call(
        config=study_document(),
        site=read_existing(folder / "site.yaml"),
        targets=[word for word in sys.argv[1:] if word.isidentifier()],
        executor=executor,
        uses_conda=USES_CONDA,
        plans=plans,
        executes=plans and not workflow.output_settings.dryrun,
        job_name=job_name,
    )


def await_job(stage, allocation, part):
    getattr(checkpoints, f"{stage}_job").get(allocation=allocation, part=part)


try:
    RUN = Run(this_call()) if workflow.is_main_process else JobsView(study_document(), USES_CONDA)
except JoulefrontError as error:
    print(f"error: {error}", file=sys.stderr, flush=True)
    os._exit(error.exit_status)  # Snakemake would add a traceback and another status
except OSError as error:
    print(f"error: {explained(error)}", file=sys.stderr, flush=True)
    os._exit(1)

sys.argv[:] = map(secrets.blank, sys.argv)  # Snakemake logs them, with the values of --config

FILES = RUN.files
ENVIRONMENT = "../../envs/joulefront.yaml"

if not RUN.submits:
    workflow.register_resource("machine", WHOLE_MACHINE)


wildcard_constraints:
    allocation=r"[cg]pu-\d+",
    part=r"\d+",
