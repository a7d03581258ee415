"""A matrix that shows which works cite each other and which share concepts."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import combinations

import pyarrow as pa
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.patches import Rectangle

from joulefront.report import drawing, words
from joulefront.report.blocks import Plot
from joulefront.store.parquet import Row

MOST_WORKS = 14

_ROW_POINTS = 19
_REFERENCES = to_rgba(drawing.ORANGE, 0.3)
_ARROWS: dict[str, tuple[str, Row]] = {
    "second_cites_first": (
        "the column's work cites the row's",
        {"marker": "<", "color": drawing.RED},
    ),
    "first_cites_second": (
        "the row's work cites the column's",
        {"marker": "v", "color": drawing.INK},
    ),
}
_LINKS = ("shared_concepts", "shared_references", *_ARROWS)


@dataclass(frozen=True)
class _Node:
    work: Row
    concepts: set[str]
    cites: set[str]


def links_plot(works: list[Row], citations: pa.Table) -> Iterator[Plot]:
    cites: dict[str, set[str]] = defaultdict(set)
    ends = (citations[name].to_pylist() for name in ("citing_id", "cited_id"))
    for citing, cited in zip(*ends, strict=True):
        cites[citing].add(cited)
    nodes = _most_linked([_Node(work, _concepts(work), cites[work["work_id"]]) for work in works])
    pairs = [_pair(nodes, *places) for places in combinations(range(len(nodes)), 2)]
    if not any(pair[link] for pair in pairs for link in _LINKS):
        return
    choice = (
        ""
        if len(nodes) == len(works)
        else f" Of {len(works):,} works, these have the most citations to and from the others, "
        "and then the most shared concepts."
    )
    caption = (
        "Each square is a pair of works, the oldest first. Below the diagonal, a darker square "
        "has more concepts and keywords in common. Above it, a triangle shows that one cites the "
        f"other, and a number counts the references that both cite.{choice} All are exact counts."
    )
    if not any(pair[link] for pair in pairs for link in _ARROWS):
        caption += " None of these works cites another, by their records."
    among = f"{len(nodes)}" + f" of {len(works):,}" * (len(nodes) < len(works))
    title = f"Citations and shared concepts: {among} works"
    draw, height = partial(_draw, nodes, pairs), drawing.height_for(len(nodes), _ROW_POINTS)
    yield Plot("literature-links", title, caption, pairs, draw, height)


def _concepts(work: Row) -> set[str]:
    """A keyword that repeats a concept's name counts once."""
    named = {name.casefold() for name in work["concept_names"] or ()}
    keywords = {keyword.casefold() for keyword in work["subjects"] or ()}
    return {*(work["concepts"] or ()), *(keywords - named)}


def _most_linked(nodes: list[_Node]) -> list[_Node]:
    known = {node.work["work_id"] for node in nodes}
    degree: Counter[str] = Counter()
    for node in nodes:
        inside = (node.cites & known) - {node.work["work_id"]}
        degree.update(inside)
        degree[node.work["work_id"]] += len(inside)
    holders = Counter(concept for node in nodes for concept in node.concepts)

    def links(node: _Node) -> tuple[int, int]:
        return degree[node.work["work_id"]], sum(holders[each] - 1 for each in node.concepts)

    chosen = sorted(nodes, key=links, reverse=True)[:MOST_WORKS]
    return sorted(chosen, key=lambda node: (node.work["year"] or 0, _title(node)))


def _title(node: _Node) -> str:
    return str(node.work["title"] or node.work["work_id"])


def _pair(nodes: list[_Node], row: int, column: int) -> Row:
    first, second = nodes[row], nodes[column]
    return {
        "first": row + 1,
        "second": column + 1,
        "first_title": _title(first),
        "second_title": _title(second),
        "shared_concepts": len(first.concepts & second.concepts),
        "shared_references": len(first.cites & second.cites),
        "first_cites_second": int(second.work["work_id"] in first.cites),
        "second_cites_first": int(first.work["work_id"] in second.cites),
    }


def _draw(nodes: list[_Node], pairs: list[Row], axes: Axes) -> None:
    numbers = range(1, len(nodes) + 1)
    axes.set(xticks=numbers, yticks=numbers, frame_on=False)
    axes.set(xlim=(0.5, len(nodes) + 0.5), ylim=(len(nodes) + 0.5, 0.5))
    axes.tick_params(length=0)
    axes.grid(visible=False)
    for number in numbers:
        _square(axes, number, number, to_rgba(drawing.GREY, 0.25), "")
    most = max(pair["shared_concepts"] for pair in pairs)
    for pair in pairs:
        first, second, shared = pair["first"], pair["second"], pair["shared_concepts"]
        shade = to_rgba(drawing.SKY, (most + 4 * shared) / (5 * most) if shared else 0)
        _square(axes, first, second, shade, str(shared or ""))
        _citation_square(axes, pair)
    if most:
        drawing.key(axes, "concepts in common", marker="s", markersize=9, color=drawing.SKY)
    for link, (label, style) in _ARROWS.items():
        if any(pair[link] for pair in pairs):
            drawing.key(axes, label, **style)
    if any(pair["shared_references"] for pair in pairs):
        drawing.key(axes, "references in common", marker="s", markersize=9, color=_REFERENCES)
    for number, node in enumerate(nodes, 1):
        year = f"{node.work['year']}: " if node.work["year"] else ""
        drawing.key(axes, words.one_line(f"{number}. {year}{_title(node)}", 100))


def _citation_square(axes: Axes, pair: Row) -> None:
    """A citation hides the count of references, which the data file still has."""
    x, y, shared = pair["second"], pair["first"], pair["shared_references"]
    styles = [style for link, (_, style) in _ARROWS.items() if pair[link]]
    label = "" if styles else str(shared or "")
    _square(axes, x, y, _REFERENCES if shared else (0, 0, 0, 0), label)
    for index, style in enumerate(styles):
        axes.plot(x + 0.4 * (index - (len(styles) - 1) / 2), y, markersize=6, **style)


def _square(
    axes: Axes, x: int, y: int, colour: tuple[float, float, float, float], text: str
) -> None:
    corner = (x - 0.5, y - 0.5)
    axes.add_artist(Rectangle(corner, 1, 1, facecolor=colour, edgecolor="#DDDDDD", clip_on=False))
    if text:
        axes.text(x, y, text, ha="center", va="center_baseline")
