# What Snakemake itself makes: its report, its own files and its exit status. A workflow that uses
# ours as a module keeps the last two as they are.
import atexit
import tempfile
from contextlib import suppress

from snakemake.persistence import PersistenceBase
from snakemake_interface_executor_plugins.executors.remote import RemoteExecutor


def figures_to_report():
    """For `--report`, which shows marked inputs too. The user's figures have no captions."""
    if not any(word.partition("=")[0] in ("--report", "--reporter") for word in sys.argv):
        return {}
    own = FILES.figures.own()
    stems = sorted(name.removesuffix(".svg") for name in own if name.endswith(".svg"))
    stems = [stem for stem in stems if f"captions/{stem}.html" in own]
    if not stems:
        return {}
    figures = report(
        FILES.figures.folder,
        patterns=["{figure," + "|".join(stems) + "}.svg"],
        caption="../report/figure.rst",
        category="Figures",
        labels={"figure": "{figure}"},
    )
    return {"figures": figures}


def snakemake_folder():
    """A call that only looks, such as a dry run, creates nothing."""
    makes_environments = any(word.startswith("--conda-create") for word in sys.argv)
    is_in_a_job = not workflow.is_main_process
    if FILES.snakemake.exists() or RUN.executes or is_in_a_job or makes_environments:
        return FILES.snakemake.absolute()
    folder = tempfile.TemporaryDirectory(prefix="snakemake")
    atexit.register(folder.cleanup)
    return Path(folder.name)


def move_snakemakes_files(folder):
    """Snakemake has no option for where its records and job scripts go."""
    initialise = PersistenceBase.__init__

    def initialise_in_folder(self, *arguments, path=None, **options):
        initialise(self, *arguments, path=path or folder, **options)

    def job_scripts(executor):
        executor._tmpdir = executor._tmpdir or tempfile.mkdtemp(dir=folder, prefix="tmp.")
        return executor._tmpdir

    def remove_if_empty(usual):
        with suppress(OSError):
            usual.rmdir()

    PersistenceBase.__init__ = initialise_in_folder
    RemoteExecutor.tmpdir = property(job_scripts)
    if RUN.executes and not workflow.logger_manager.get_logfile():
        workflow.logger_manager.setup_logfile(workdir=folder.parent)
    if not (usual := Path(".snakemake").absolute()).exists():
        atexit.register(remove_if_empty, usual)  # a very long command passes through it


def wrap_execution(folder):
    """No hook of Snakemake's runs when there is nothing to be done."""
    execute = workflow.execute

    def execute_and_judge(executor_plugin, executor_settings, **options):
        if executor_plugin.name == "slurm" and not executor_settings.logdir:
            executor_settings.logdir = folder / "slurm_logs"
        execute(executor_plugin, executor_settings, **options)
        if RUN.executes and RUN.has_failed():
            sys.exit(1)

    workflow.execute = execute_and_judge


OUR_SNAKEFILE = Path(workflow.snakefile).resolve().parents[2] / "Snakefile"

if Path(workflow.main_snakefile).resolve() == OUR_SNAKEFILE:
    SNAKEMAKE_FOLDER = snakemake_folder()
    move_snakemakes_files(SNAKEMAKE_FOLDER)
    wrap_execution(SNAKEMAKE_FOLDER)

    onstart:
        if RUN.executes:
            RUN.note_job_name()
