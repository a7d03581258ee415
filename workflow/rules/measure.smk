rule study:
    """Save the resolved study, which every later command reads."""
    output:
        FILES.spec,
    log:
        FILES.log("study"),
    conda:
        ENVIRONMENT
    localrule: True
    resources:
        machine=1,
    params:
        spec=lambda wildcards: PLAN.spec.dumps(),
    shell:
        "printf '%s\\n' {params.spec:q} > {output:q} 2> {log:q}"


rule measure:
    """One allocation's launches. They go to the journal, which is no rule's output."""
    input:
        # Whether to measure is for the journal to say: a new deadline must cost nothing.
        spec=ancient(FILES.spec),
    output:
        touch(FILES.stamp("measure")),
    log:
        FILES.log("measure-{allocation}"),
    conda:
        ENVIRONMENT
    resources:
        machine=WHOLE_MACHINE,
    shell:
        "exec {JOULEFRONT} study measure {wildcards.allocation} {input.spec:q} --log {log:q}"


rule measure_again:
    """Fresh launches of the finalists in one allocation."""
    input:
        MEASURED,
        spec=ancient(FILES.spec),
    output:
        touch(FILES.stamp("confirm")),
    log:
        FILES.log("confirm-{allocation}"),
    conda:
        ENVIRONMENT
    resources:
        machine=WHOLE_MACHINE,
    shell:
        "exec {JOULEFRONT} study confirm {wildcards.allocation} {input.spec:q} --log {log:q}"
