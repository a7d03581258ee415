"""Judge claims against a results folder, and write the verdicts into it.

Reference: commands, claims

The exit status is 0 whatever the verdicts. `--json` prints `verdicts` (their counts) and `claims`
(the table's rows). `--claims` can be repeated, and replaces the config's list until the next run.
"""

import shutil
from collections.abc import Sequence
from pathlib import Path

from joulefront.claims import LITERATURE_GRAPH, STAMP
from joulefront.claims.assessment import assess
from joulefront.claims.claim_files import read_claims
from joulefront.claims.graph import write_claims
from joulefront.claims.subjects import StudyTables
from joulefront.files import replacing
from joulefront.store.claims import CLAIM_EVIDENCE, CLAIMS
from joulefront.store.parquet import Row, write_table


def assess_study(
    results: Path, files: Sequence[Path] = (), founding: Path | None = None
) -> list[Row]:
    """Assess the claims of `files`, or else of the config, and return the rows of `claims`."""
    tables = StudyTables(results)
    assessments = assess(read_claims(files or tables.study.claims, founding), tables)
    rows = [each.row for each in assessments]
    (results / STAMP).unlink(missing_ok=True)
    with replacing(results / "knowledge.ttl") as graph:
        if (results / LITERATURE_GRAPH).exists():
            shutil.copyfile(results / LITERATURE_GRAPH, graph)
        with graph.open("ab") as file:
            file.write(b"\n")
            write_claims(assessments, tables, file)
        evidence = [row for each in assessments for row in each.evidence]
        write_table(results / "tables/claim_evidence.parquet", evidence, CLAIM_EVIDENCE)
        write_table(results / "tables/claims.parquet", rows, CLAIMS)
    return rows
