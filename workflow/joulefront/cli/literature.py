"""joulefront literature: bibliographic records."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from joulefront.cli.common import JsonFlag, emit
from joulefront.errors import BadInput

app = typer.Typer(help="Read bibliographic records.", no_args_is_help=True)


@app.command()
def ingest(
    files: Annotated[
        list[Path], typer.Argument(metavar="FILE...", help="Records; the content tells the format.")
    ],
    out: Annotated[Path, typer.Option(metavar="DIR", help="Folder for the tables.")],
    graph: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="The graph, in Turtle; by default DIR/knowledge.ttl."),
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Turn records into works.parquet, citations.parquet and an RDF graph."""
    from joulefront.literature.ingest import read, write

    graph = graph or out / "knowledge.ttl"
    if out.exists() and not out.is_dir():
        raise BadInput(f"--out {out}: not a folder")
    if graph.is_dir():
        raise BadInput(f"--graph {graph}: a folder, not a file")
    if graph.resolve() in {file.resolve() for file in files}:
        raise BadInput(f"--graph {graph}: it would overwrite a file that is being read")

    library = read(files)
    for notice in library.notices:
        print(f"warning: {notice}", file=sys.stderr)
    counts = {"records": library.records, **write(library, out, graph)}
    problems = [notice._asdict() for notice in library.notices]
    summary = ", ".join(f"{name}: {count}" for name, count in counts.items())
    emit(
        as_json,
        {**counts, "problems": problems, "out": str(out), "graph": str(graph)},
        f"{summary}, problems: {len(problems)}\ntables in {out}, graph in {graph}",
    )
