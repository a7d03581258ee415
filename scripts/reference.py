"""Write the config's schemas and the reference pages, from the code."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any, get_args

import pyarrow as pa
from pydantic import BaseModel
from pydantic.fields import FieldInfo

from joulefront.config.programs import Experiment
from joulefront.config.site import Site
from joulefront.config.study import Study
from joulefront.literature import tables as literature
from joulefront.store import claims, diagnosis, findings, schemas
from scripts.reference_commands import command_sections
from scripts.reference_sections import sections

ROOT = Path(__file__).resolve().parents[1]
TABLES: dict[str, pa.Schema] = {
    **schemas.TABLES,
    **diagnosis.TABLES,
    **findings.TABLES,
    "works": literature.WORKS,
    "citations": literature.CITATIONS,
    **claims.TABLES,
}
_GENERATED = "<!-- Written by `make reference`. Edit the source, not this page. -->"
_COLLECTED = {
    "formats": ("File formats", "These are the files and lines that joulefront reads and writes."),
    "rules": ("Rules in detail", "Look here when joulefront does something that surprises you."),
    "benchmarks": ("Benchmarks", "This is what each built-in benchmark measures and reports."),
}


def models_in(annotation: Any) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in get_args(annotation):
        yield from models_in(argument)


def _default(field: FieldInfo) -> str:
    if field.is_required():
        return "required"
    value = field.get_default(call_default_factory=True)
    if value in (None, "", [], {}) or isinstance(value, BaseModel):
        return ""
    text = json.dumps(value, default=str) if not isinstance(value, float) else f"{value:g}"
    return f"`{text.replace(chr(34), '')}`"


def _row(*cells: str) -> str:
    return "| " + " | ".join(" ".join(cell.split()).replace("|", "\\|") for cell in cells) + " |"


def _sections(model: type[BaseModel], done: set[type[BaseModel]]) -> Iterator[str]:
    done.add(model)
    extends = issubclass(model, Experiment) and model is not Experiment
    yield from ["", f"## {model.__name__}", ""]
    yield " ".join((model.__doc__ or "A built-in benchmark.").split()) + (
        " It also takes the keys of [Experiment](#experiment)." if extends else ""
    )
    yield from ["", "| key | default | meaning |", "|---|---|---|"]
    inner: list[type[BaseModel]] = [Experiment] if extends else []
    for name, field in model.model_fields.items():
        if not (extends and name in Experiment.model_fields):
            own = list(models_in(field.annotation))
            links = [f"See [{each.__name__}](#{each.__name__.lower()})." for each in own]
            yield _row(f"`{name}`", _default(field), " ".join([field.description or "", *links]))
            inner += own
    for each in inner:
        if each not in done:
            yield from _sections(each, done)


def config_page() -> Iterator[str]:
    yield from ["# Config keys", "", _GENERATED, ""]
    yield "A study's file is a [Study](#study), and a profile's `site.yaml` a [Site](#site)."
    yield "Where a key takes a list, one value will do."
    done: set[type[BaseModel]] = set()
    for model in (Study, Site):
        yield from _sections(model, done)


def tables_page() -> Iterator[str]:
    yield from ["# Result tables", "", _GENERATED, ""]
    yield "Each table is `results/tables/NAME.parquet`. Unknown is null, never 0. `cases` also has"
    yield "a column for each further factor, as `factor_NAME` where the name is taken."
    for name, schema in TABLES.items():
        yield from ["", f"## {name}", "", "| column | type | meaning |", "|---|---|---|"]
        for column in schema:
            yield _row(
                f"`{column.name}`", str(column.type), column.metadata[b"description"].decode()
            )


def commands_page() -> Iterator[str]:
    yield from ["# Commands", "", _GENERATED, ""]
    yield "Unless a command says otherwise, its exit status is 0 when it is done, 1 when it failed,"
    yield "and 2 for bad input."
    yield from command_sections()


def collected_page(name: str) -> Iterator[str]:
    title, lead = _COLLECTED[name]
    yield from [f"# {title}", "", _GENERATED, "", lead]
    for heading, text in sections().get(name, {}).items():
        yield from ["", f"## {heading}", "", text]


def files() -> dict[Path, str]:
    if unknown := sections().keys() - {"commands", *_COLLECTED}:
        raise ValueError(f"a docstring names pages that do not exist: {', '.join(unknown)}")
    texts = {
        "docs/reference/commands.md": "\n".join(commands_page()),
        "docs/reference/config.md": "\n".join(config_page()),
        "docs/reference/tables.md": "\n".join(tables_page()),
        **{f"docs/reference/{name}.md": "\n".join(collected_page(name)) for name in _COLLECTED},
        "workflow/schemas/config.schema.json": json.dumps(Study.model_json_schema(), indent=1),
        "workflow/schemas/site.schema.json": json.dumps(Site.model_json_schema(), indent=1),
    }
    return {ROOT / name: f"{text}\n" for name, text in texts.items()}


if __name__ == "__main__":
    for path, text in files().items():
        path.parent.mkdir(exist_ok=True)
        path.write_text(text, encoding="utf-8")
