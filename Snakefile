# joulefront: how to run a parallel code for the least energy within a deadline.

from snakemake.utils import min_version

min_version("9.27")


report: "workflow/report/workflow.rst"


include: "workflow/rules/common.smk"
include: "workflow/rules/session.smk"
include: "workflow/rules/literature.smk"
include: "workflow/rules/measure.smk"
include: "workflow/rules/analysis.smk"
include: "workflow/rules/bags.smk"
include: "workflow/rules/claims.smk"
include: "workflow/rules/report.smk"


rule all:
    """Measure what the journal lacks, and build the tables and the report."""
    default_target: True
    input:
        # Named here too, or Snakemake would not notice that one is gone.
        PIPELINE.stamps[MEASURE],
        PIPELINE.searched,
        PIPELINE.bag_stamps,
        FILES.tabulated,
        rules.claims.output,
        rules.report.output,
    message:
        "Done"


rule confirm:
    """Also launch each recommendation afresh, to see whether it holds."""
    input:
        PIPELINE.stamps[CONFIRM],
        rules.all.input,
    message:
        "Done"


rule so_far:
    """Measure nothing, and report what the journal holds."""
    input:
        rules.all.input,
    message:
        "Done"
