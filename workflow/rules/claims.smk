from joulefront.claims import STAMP
from joulefront.claims.claim_files import founding_file


rule claims:
    """Judge each claim from the tables, and add verdicts and results to the literature's graph."""
    input:
        rules.tables.output,
        rules.schedules.output,
        rules.literature.output,
        PIPELINE.claims,
        spec=FILES.spec,
        founding=founding_file(),
    output:
        FILES.table("claims", "claim_evidence"),
        touch(FILES.results / STAMP),
        graph=FILES.graph,
    log:
        FILES.log("claims"),
    localrule: True
    conda:
        ENVIRONMENT
    resources:
        machine=1,
    params:
        joulefront=PIPELINE.command,
        results=subpath(output.graph, parent=True),
    message:
        "Judging the claims"
    shell:
        "{params.joulefront} study claims {params.results:q} --founding {input.founding:q}"
        " 2>&1 > {log:q} | tee -a {log:q} >&2"
