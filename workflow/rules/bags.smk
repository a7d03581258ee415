from joulefront.pipeline.bags import EXECUTE, PLAN

for stage in (PLAN, EXECUTE):
    stamp = FILES.bag_stamp(stage)

    rule:
        """Sample a bag of commands, or run its rest. Its journal is no rule's output."""
        name:
            f"bag_{stage}_job"
        input:
            [FILES.bag_stamp(PLAN)] if stage == EXECUTE else [],
            before_bag(stage),
            if_outdated(stamp),
            spec=ancient_for(stamp, FILES.spec),
        output:
            touch(stamp),
        log:
            FILES.log("bag-{bag}-" + stage),
        wildcard_constraints:
            bag=r"[\w-]+",
        conda:
            ENVIRONMENT
        resources:
            **PIPELINE.bag_resources(stage),
        params:
            joulefront=PIPELINE.command,
            stage=stage,
        shell:
            "exec {params.joulefront} study bag {params.stage} {wildcards.bag} {input.spec:q}"
            " 2> >(tee {log:q} >&2)"


rule schedules:
    """Tabulate each bag's plan and outcome, and simulate the bags that have no commands."""
    input:
        FILES.table("cases"),
        PIPELINE.bag_files,
        PIPELINE.bag_stamps,
        spec=FILES.spec,
    output:
        FILES.table("schedules", "bag_plans", "bags"),
    log:
        FILES.log("schedules"),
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
        "{params.joulefront} study schedules {input.spec:q} 2>&1 | tee {log:q} >&2"
