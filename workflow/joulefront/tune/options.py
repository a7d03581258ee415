"""The options of `joulefront tune`."""

import re
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, model_validator

from joulefront.config.fields import (
    Count,
    Duration,
    Levels,
    Model,
    Name,
    Positive,
    Steps,
    Text,
    WattsOrZero,
)
from joulefront.config.progress import ProgressSetting


def _without_separators(value: Any) -> Any:
    is_grouped = isinstance(value, str) and re.fullmatch(r"\d{1,3}([,_]\d{3})+", value)
    return re.sub("[,_]", "", value) if is_grouped else value


def _split(value: Any) -> Any:
    return value.replace(",", " ").split() if isinstance(value, str) else value


class TuneOptions(Model):
    deadline: Duration | None = None
    steps: Annotated[Steps, BeforeValidator(_without_separators)] | None = None
    progress: ProgressSetting | None = None
    progress_file: Text | None = None
    whole: bool = False
    budget: Positive | None = None
    profile: Name | None = None
    line: Count | None = None
    nodes: Annotated[Levels[Count], BeforeValidator(_split)] | None = None
    gpus: Annotated[int, Field(ge=0, le=64)] | None = None
    rest_w: WattsOrZero | None = None
    price: Annotated[float, Field(ge=0)] | None = None
    node_hour_price: Annotated[float, Field(ge=0)] | None = None
    currency: Text | None = None
    study: Path | None = None
    results: Path | None = None

    @model_validator(mode="after")
    def _length_is_given_one_way(self) -> Self:
        if self.whole and (self.steps or self.progress or self.progress_file):
            raise ValueError("--whole stops no launch early, so leave out --steps and --progress")
        return self
