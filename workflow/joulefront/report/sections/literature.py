"""The works that the study read."""

from collections import Counter
from collections.abc import Iterator

from joulefront.report import words
from joulefront.report.blocks import MOST_ROWS, Block, Table, at_most
from joulefront.report.results import Results
from joulefront.report.sections.literature_links import links_plot
from joulefront.units import counted

_COLUMNS = ["work_id", "title", "subtitle", "authors", "year", "doi", "is_retracted"]
_COLUMNS += ["concepts", "concept_names", "subjects", "shortened"]


def blocks(results: Results) -> Iterator[Block]:
    if results.is_own_work:
        return
    table = results.table("works")
    works = table.select([name for name in _COLUMNS if name in table.column_names]).to_pylist()
    if not works:
        return
    citations = results.table("citations")
    references = Counter(citations["citing_id"].to_pylist())
    cited = Counter(citations["cited_id"].to_pylist())
    among = sum(cited[work["work_id"]] for work in works)
    yield (
        f"{counted(len(works), 'work')} with {counted(citations.num_rows, 'citation')}, "
        f"{among:,} of them to a work in this list. knowledge.ttl holds them as a graph."
    )
    yield from links_plot(works, citations)
    shown, left_out = at_most(MOST_ROWS, works, "works", "works")
    yield from left_out
    rows = [
        [
            ": ".join(filter(None, [work["title"] or work["work_id"], work["subtitle"]]))
            + (" (retracted)" if work["is_retracted"] else ""),
            words.listed(work["authors"] or [], 3)
            + (" et al." if "authors" in (work.get("shortened") or []) else ""),
            str(work["year"] or ""),
            work["doi"] or "",
            str(references[work["work_id"]] or ""),
        ]
        for work in shown
    ]
    yield Table(("Title", "Authors", "Year", "DOI", "References"), rows)
