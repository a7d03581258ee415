from joulefront.claims import LITERATURE_GRAPH


rule literature:
    """Read bibliographic records into tables and a graph."""
    input:
        lambda wildcards: [path for path in [FILES.literature_list] if path.exists()],
        records=PIPELINE.literature,
    output:
        FILES.table("works", "citations"),
        graph=FILES.results / LITERATURE_GRAPH,
    log:
        FILES.log("literature"),
    localrule: True
    conda:
        ENVIRONMENT
    resources:
        machine=1,
    params:
        joulefront=PIPELINE.command,
        tables=subpath(output[0], parent=True),
    message:
        "Reading the literature"
    shell:
        "{params.joulefront} study literature --out {params.tables:q} --graph {output.graph:q}"
        " -- {input.records:q} 2>&1 > {log:q} | tee -a {log:q} >&2"
