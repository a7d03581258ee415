"""joulefront claims: hold what papers claim against a study's results."""

from pathlib import Path
from typing import Annotated

import typer

from joulefront.cli.common import JsonFlag, emit, option


def claims(
    results: Annotated[Path, typer.Argument(help="A results folder.")] = Path("results"),
    claims: Annotated[
        list[Path] | None, option("FILE", "Your own claims. Default: those of the study's config.")
    ] = None,
    # A rule in a conda environment has the package, but not the files that lie beside it.
    founding: Annotated[Path | None, typer.Option(hidden=True)] = None,
    as_json: JsonFlag = False,
) -> None:
    """Judge the founding works' claims and your own. Writes their tables and knowledge.ttl."""
    from joulefront.machine.locks import machine

    with machine(alone=False):
        from joulefront.claims.outputs import assess_study
        from joulefront.claims.wording import lines, tally
        from joulefront.store.ownership import require_replaceable

        written = ("knowledge.ttl", "tables/claims.parquet", "tables/claim_evidence.parquet")
        require_replaceable((results / name for name in written), "judge a copy of the results")
        rows = assess_study(results, claims or (), founding)
    emit(as_json, {"verdicts": tally(rows), "claims": rows}, "\n".join(lines(rows)))
