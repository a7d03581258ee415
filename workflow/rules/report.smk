rule report:
    """Draw the figures, and write the page that opens with the recommendation."""
    input:
        rules.tables.output,
        rules.schedules.output,
        rules.literature.output,
        rules.claims.output,
        PIPELINE.findings,
        if_outdated(FILES.reported),
        **figures_to_report(),
    output:
        # The figures are no output: Snakemake would delete their folder, with the user's files.
        touch(FILES.reported),
        page=report(FILES.page, caption="../report/page.rst", category="Report"),
    log:
        FILES.log("report"),
    localrule: True
    conda:
        ENVIRONMENT
    resources:
        machine=1,
    params:
        joulefront=PIPELINE.command,
        results=subpath(output.page, parent=True),
    message:
        "Writing the report"
    shell:
        "{params.joulefront} study report {params.results:q} 2>&1 | tee {log:q} >&2"
