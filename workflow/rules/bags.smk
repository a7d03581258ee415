rule schedules:
    """Simulate each bag of tasks on each measured configuration."""
    input:
        FILES.table("cases"),
        RUN.runtimes,
        spec=FILES.spec,
    output:
        FILES.table("schedules"),
    log:
        FILES.log("schedules"),
    localrule: True
    conda:
        ENVIRONMENT
    resources:
        machine=1,
    params:
        joulefront=RUN.command,
    shell:
        "{params.joulefront} study schedules {input.spec:q} 2>&1 | tee {log:q} >&2"
