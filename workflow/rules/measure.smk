rule study:
    """Save the resolved study, which every later command reads."""
    output:
        FILES.spec,
    log:
        FILES.log("study"),
    localrule: True
    conda:
        ENVIRONMENT
    resources:
        machine=1,
    params:
        spec=lambda wildcards: PIPELINE.spec_text(),
    message:
        "Saving the study"
    shell:
        "printf '%s\\n' {params.spec:q} > {output:q} 2> {log:q}"


for stage in STAGES:

    checkpoint:
        """One job's launches. They go to the journal, which is no rule's output."""
        name:
            f"{stage}_job"
        input:
            if_outdated(FILES.outcome(stage)),
            # Whether to measure is for the journal to say: a new deadline must cost nothing.
            spec=ancient_for(FILES.outcome(stage), FILES.spec),
        output:
            FILES.outcome(stage),
        log:
            FILES.log(stage + "-{allocation}-{part}"),
        conda:
            ENVIRONMENT
        resources:
            **PIPELINE.resources(stage),
        params:
            joulefront=PIPELINE.command,
            stage=f"search --wave {WAVES[stage]}" if stage in WAVES else stage,
        shell:
            "exec {params.joulefront} study {params.stage} {wildcards.allocation} {input.spec:q}"
            " --log {log:q} --outcome {output:q}"

    rule:
        """As many jobs in a row as an allocation needs: one that runs out of time hands on."""
        name:
            f"{stage}_jobs"
        input:
            lambda wildcards, stage=stage: PIPELINE.jobs(stage, wildcards.allocation, await_job),
            if_outdated(FILES.stamp(stage)),
        output:
            touch(FILES.stamp(stage)),
        wildcard_constraints:
            allocation=PIPELINE.unstamped(stage),
        localrule: True


rule searched:
    """Note in the journal that the searches are over, once their last wave has ended."""
    input:
        [PIPELINE.stamps[stage] for stage in WAVES],
        if_outdated(FILES.searched),
        spec=ancient_for(FILES.searched, FILES.spec),
    output:
        touch(FILES.searched),
    log:
        FILES.log("searched"),
    localrule: True
    conda:
        ENVIRONMENT
    resources:
        machine=1,
    params:
        joulefront=PIPELINE.command,
    message:
        "Ending the search"
    shell:
        "{params.joulefront} study searched {input.spec:q} 2>&1 | tee {log:q} >&2"
