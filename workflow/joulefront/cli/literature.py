"""joulefront literature: bibliographic records."""

import gc
import sys
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from joulefront.cli.common import JsonFlag, emit
from joulefront.errors import BadInput

if TYPE_CHECKING:
    from joulefront.literature.ingest import Library

app = typer.Typer(help="Read, query and export bibliographic records.", no_args_is_help=True)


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
    from joulefront.literature.ingest import write
    from joulefront.store.ownership import require_replaceable

    graph = graph or out / "knowledge.ttl"
    if out.exists() and not out.is_dir():
        raise BadInput(f"--out {out}: not a folder")
    if graph.is_dir():
        raise BadInput(f"--graph {graph}: a folder, not a file")
    if graph.resolve() in {file.resolve() for file in files}:
        raise BadInput(f"--graph {graph}: it would overwrite a file that is being read")
    require_replaceable([out / "works.parquet", out / "citations.parquet"], "give another --out")
    require_replaceable([graph], "give another --graph")

    library = _read(files)
    counts = {"records": library.records, **write(library, out, graph)}
    problems = [notice._asdict() for notice in library.notices]
    summary = ", ".join(f"{name}: {count}" for name, count in counts.items())
    emit(
        as_json,
        {
            **counts,
            "files": [*map(asdict, library.files)],
            "problems": problems,
            "out": str(out),
            "graph": str(graph),
        },
        f"{summary}, problems: {len(problems)}\ntables in {out}, graph in {graph}",
    )


def _read(files: list[Path]) -> "Library":
    from joulefront.literature.ingest import read

    gc.disable()  # statements hold no cycles, and looking for some takes a third of the time
    try:
        library = read(files)
    finally:
        gc.freeze()
        gc.enable()
    for notice in library.notices:
        print(f"warning: {notice}", file=sys.stderr)
    return library


@app.command()
def export(
    sources: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="[FILE...|DIR]",
            help="Records to merge, or the folder of a works.parquet; by default results/tables.",
        ),
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write here, not to standard output.")
    ] = None,
) -> None:
    """Write works as BibTeX."""
    from joulefront.literature import tables
    from joulefront.literature.export import bibtex
    from joulefront.store.ownership import write_own

    if out and (out.is_dir() or out.resolve() in {source.resolve() for source in sources or ()}):
        raise BadInput(f"--out {out}: a folder, or a file that is being read")
    if not sources:
        works = tables.stored_works(Path("results/tables"))
    elif len(sources) == 1 and (sources[0].is_dir() or sources[0].suffix == ".parquet"):
        works = tables.stored_works(sources[0])
    else:
        works = tables.work_rows(_read(sources).works)
    if out:
        write_own(out, bibtex(works), "give another --out")
        print(f"works: {len(works)}, in {out}")
    else:
        sys.stdout.buffer.write(bibtex(works).encode())


@app.command()
def query(
    sparql: Annotated[
        str | None,
        typer.Argument(
            metavar="[QUERY]",
            help="SPARQL, a file of it, or a ready query's name. Without it, those are listed.",
        ),
    ] = None,
    graph: Annotated[
        Path, typer.Option(metavar="FILE", help="The graph, or the folder of a knowledge.ttl.")
    ] = Path("results/knowledge.ttl"),
    as_csv: Annotated[bool, typer.Option("--csv", help="Print CSV.")] = False,
    as_json: JsonFlag = False,
) -> None:
    """Run SPARQL over papers, runs and results."""
    from joulefront.literature import answers
    from joulefront.literature.query import Answer, ask, find_query, ready_queries

    if as_csv and as_json:
        raise BadInput("--csv and --json exclude each other")
    if sparql is None:
        answer = Answer(["name", "description"], [[*pair] for pair in ready_queries().items()])
    else:
        answer = ask(*find_query(sparql), graph)
    if as_json:
        rows = [dict(zip(answer.columns, row, strict=True)) for row in answer.rows]
        emit(as_json, {"columns": answer.columns, "rows": rows}, "")
    else:
        print(answers.as_csv(answer) if as_csv else answers.as_table(answer))
