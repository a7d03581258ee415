# What happens around Snakemake's jobs, and where Snakemake keeps its own files. A workflow that
# uses ours as a module keeps its files and its exit status as they are.
#
# Snakemake has no public means for either, so this file replaces three of its methods. Each is
# read first, which fails if it is gone, and `onstart` fails if a replacement had no effect.
import tempfile
from functools import cache

from snakemake.exceptions import RuleException, WorkflowError, print_exception
from snakemake.logging import logger
from snakemake.persistence import PersistenceBase
from snakemake_interface_executor_plugins.executors.remote import RemoteExecutor

from joulefront.pipeline import execution, outcome, quiet
from joulefront.schedulers import SCHEDULERS
from joulefront.schedulers.job_names import job_tag

OUR_SNAKEFILE = Path(workflow.snakefile).resolve().parents[2] / "Snakefile"
IS_MODULE = Path(workflow.main_snakefile).resolve() != OUR_SNAKEFILE


def snakemake_folder():
    """A call that only looks, such as a dry run, creates nothing in the results folder."""
    makes_environments = any(word.startswith("--conda-create") for word in sys.argv)
    if FILES.snakemake.exists() or makes_environments or not workflow.is_main_process:
        return FILES.snakemake.absolute()
    return workflow.snakemake_tmp_dir / "records"


def move_snakemakes_files():
    """Keep its records and job scripts out of the user's folder."""
    initialise = PersistenceBase.__init__

    def initialise_in_folder(self, *arguments, path=None, **options):
        initialise(self, *arguments, path=path or snakemake_folder(), **options)

    PersistenceBase.__init__ = initialise_in_folder
    job_scripts = cache(lambda executor_id: tempfile.mkdtemp(dir=snakemake_folder(), prefix="tmp."))
    RemoteExecutor.tmpdir = RemoteExecutor.tmpdir.getter(lambda self: job_scripts(id(self)))


def wrap_execution():
    """`onstart` comes after Snakemake has chosen the jobs, and no hook runs if there are none."""
    execute = workflow.execute

    def succeeds(*arguments, **options):
        try:
            execute(*arguments, **options)
        except (WorkflowError, RuleException) as error:
            if IS_MODULE:
                raise
            # Print it now, so that our lines are the last, and without blaming this file.
            print_exception(error.with_traceback(None), workflow.linemaps)
            return False
        return True

    def execute_study(executor_plugin, executor_settings, **options):
        if workflow.output_settings.dryrun:
            with plain_errors(), execution.dry_run(PIPELINE):
                if not succeeds(executor_plugin, executor_settings, **options):
                    sys.exit(1)
            return
        if executor_plugin.name in set(SCHEDULERS) - {"local"} and not PIPELINE.submits:
            sys.exit(
                "error: joulefront cannot tell the executor and the profile from this version of "
                "Snakemake, or from its API. Run the one in envs/requirements.txt as a command"
            )
        with plain_errors(), execution.real_run(PIPELINE):
            folder = Path(".snakemake").absolute() if IS_MODULE else FILES.snakemake.absolute()
            folder.mkdir(exist_ok=True)
            if not (IS_MODULE or workflow.logger_manager.get_logfile()):  # see start.py
                workflow.logger_manager.setup_logfile(workdir=folder.parent)
            if PIPELINE.submits and executor_settings:
                scheduler, tag = PIPELINE.plan.spec.scheduler, job_tag(FILES.results)
                executor_settings = scheduler.executor_settings(executor_settings, tag, folder)
            execute_study.has_begun = True
            try:
                with quiet.progress_shown(logger, PIPELINE):
                    has_succeeded = succeeds(executor_plugin, executor_settings, **options)
            finally:
                falls_short = outcome.conclude(PIPELINE)
        if not has_succeeded or (falls_short and not IS_MODULE):
            sys.exit(1)

    execute_study.has_begun = False
    workflow.execute = execute_study
    return execute_study


if not IS_MODULE:
    move_snakemakes_files()

if workflow.is_main_process:
    EXECUTE_STUDY = wrap_execution()

    onstart:
        is_moved = IS_MODULE or workflow.persistence.path == FILES.snakemake.absolute()
        if not (EXECUTE_STUDY.has_begun and is_moved):
            sys.exit(
                "error: joulefront cannot lock the results folder or keep Snakemake's files there "
                "with this version of Snakemake. Install the one in envs/requirements.txt"
            )
