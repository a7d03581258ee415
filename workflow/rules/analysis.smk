rule tables:
    """Aggregate the journal into Parquet tables, and rank the cases."""
    input:
        PIPELINE.stamps[MEASURE],
        PIPELINE.searched,
        PIPELINE.stamps[CONFIRM],
        PIPELINE.meter_logs,
        if_outdated(FILES.tabulated),
        spec=FILES.spec,
    output:
        FILES.table("launches", "energy", "metrics", "cases", "recommendations"),
        FILES.table("ranks", "mpi_calls", "power", "probes", "provenance", "notes", "scope"),
        FILES.table("advice", "checks", "efficiencies", "threads", "scaling"),
        touch(FILES.tabulated),
    log:
        FILES.log("tables"),
    localrule: True
    conda:
        ENVIRONMENT
    resources:
        machine=1,
    params:
        joulefront=PIPELINE.command,
    message:
        "Building the tables"
    shell:
        "{params.joulefront} study tables {input.spec:q} 2>&1 | tee {log:q} >&2"


rule tuning:
    """Judge the MPI's settings, and write those that won as environment files."""
    input:
        rules.tables.output,
        spec=FILES.spec,
    output:
        FILES.table("tuning"),
    log:
        FILES.log("tuning"),
    localrule: True
    conda:
        ENVIRONMENT
    resources:
        machine=1,
    params:
        joulefront=PIPELINE.command,
    message:
        "Judging the MPI's settings"
    shell:
        "{params.joulefront} study tuning {input.spec:q} 2>&1 | tee {log:q} >&2"


rule changes:
    """Compare the study with its baseline."""
    input:
        rules.tables.output,
        PIPELINE.baselines,
        spec=FILES.spec,
    output:
        FILES.table("changes", "differences"),
    log:
        FILES.log("changes"),
    localrule: True
    conda:
        ENVIRONMENT
    resources:
        machine=1,
    params:
        joulefront=PIPELINE.command,
    message:
        "Comparing with the baseline"
    shell:
        "{params.joulefront} study changes {input.spec:q} 2>&1 | tee {log:q} >&2"
