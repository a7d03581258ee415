# Resolve the study from what Snakemake was asked. Nothing is locked, deleted or submitted here.
import logging
import os
import sys
from contextlib import contextmanager
from pathlib import Path

from joulefront import secrets
from joulefront.config.reading import YamlDocument
from joulefront.errors import JoulefrontError
from joulefront.machine.disks import explained
from joulefront.pipeline.jobs import CONFIRM, MEASURE, STAGES, WAVES, WHOLE_MACHINE
from joulefront.pipeline.jobs import Invocation, Pipeline, PlannedPipeline

USES_CONDA = any(each.name == "CONDA" for each in workflow.deployment_settings.deployment_method)
DEFAULT_SITE = Path("profiles/default/site.yaml")

logging.raiseExceptions = False  # on a full disk, each line of Snakemake's log prints a traceback


def read_existing(*paths):
    return YamlDocument.read([path for path in paths if path.exists()])


def study_document():
    if not workflow.modifier.is_main_snakefile():
        return YamlDocument.read([], config)
    given = [Path(os.path.relpath(path)) for path in workflow.config_settings.configfiles]
    files = given or [path for path in [Path("config/config.yaml")] if path.exists()]
    return YamlDocument.read(files, workflow.config_settings.config)


def command_line():
    """Snakemake's parser and what it has parsed, with all profiles merged. None under its API."""
    frame = sys._getframe()
    while frame := frame.f_back:
        names = frame.f_locals if frame.f_globals.get("__name__") == "snakemake.cli" else {}
        if "parser" in names and "args" in names:
            return names["parser"], names["args"], names.get("workflow_api")


def site_files(parser, options, api):
    """Those of the profiles that were named, in Snakemake's order, or else the default one's."""
    started_in = (api and api._workdir_handler.olddir) or Path()
    folders = [started_in / Path(name).parent for name in parser._default_config_files]
    if options.profile and not options.workflow_profile:
        folders = folders[: len(options.profile)]  # the default site's launcher is not a cluster's
    elif not options.workflow_profile and DEFAULT_SITE.exists():
        return [DEFAULT_SITE]  # the study's own, even with --directory
    return [folder / "site.yaml" for folder in folders]


def invocation():
    """The rules depend on profile, executor and targets, which Snakemake reveals only later."""
    chosen = command_line()
    sites = site_files(*chosen) if chosen else [DEFAULT_SITE]
    return Invocation(
        config=study_document(),
        site=read_existing(*sites),
        targets=[word for word in sys.argv[1:] if word.isidentifier()],
        executor=chosen[1].executor if chosen else None,
        uses_conda=USES_CONDA,
    )


@contextmanager
def plain_errors():
    """End with one line and our exit status. Snakemake would add a traceback and exit with 1."""
    try:
        yield
    except JoulefrontError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(error.exit_status)
    except OSError as error:
        sys.exit(f"error: {explained(error)}")


def if_outdated(output, then=(workflow.snakemake_tmp_dir,), otherwise=()):
    """An input that depends on whether the journal says that the output's job must run again.

    A real run deletes such outputs, but a dry run or a graph changes nothing. They show the job
    because it gets a folder that has just been made as an input.
    """
    name = str(output.relative_to(FILES.results))
    return lambda wildcards: (
        then if FILES.results / name.format(**wildcards) in PIPELINE.outdated else otherwise
    )


def ancient_for(output, paths):
    """Snakemake overlooks the new input of a job that waits for an ancient one."""
    return if_outdated(output, then=paths, otherwise=ancient(paths))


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


def before_bag(stage):
    def stamps(wildcards):
        paths = PIPELINE.before_bag(stage, wildcards.bag)
        return ancient_for(FILES.bag_stamp(stage), paths)(wildcards)

    return stamps


def await_job(stage, allocation, part):
    getattr(checkpoints, f"{stage}_job").get(allocation=allocation, part=part)


with plain_errors():
    if workflow.is_main_process:
        PIPELINE = PlannedPipeline(invocation())
    else:
        PIPELINE = Pipeline(study_document(), USES_CONDA)

sys.argv[:] = map(secrets.blank, sys.argv)  # Snakemake logs them, with the values of --config

FILES = PIPELINE.files
ENVIRONMENT = "../../envs/joulefront.yaml"

if not PIPELINE.submits:
    workflow.register_resource("machine", WHOLE_MACHINE)


wildcard_constraints:
    allocation=r"[cg]pu-\d+",
    part=r"\d+",
