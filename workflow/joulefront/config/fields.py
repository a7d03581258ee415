"""The kinds of value that a config holds."""

import re
from collections.abc import Callable
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator
from pydantic_core import PydanticCustomError

from joulefront.errors import suggestion
from joulefront.units import parse_duration, parse_energy, parse_power

T = TypeVar("T")


class Model(BaseModel):
    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        use_attribute_docstrings=True,
        defer_build=True,
    )

    @model_validator(mode="before")
    @classmethod
    def _known_keys_only(cls, data: Any) -> Any:
        """A key with no value is as good as absent, except that `qcd:` alone asks for it."""
        if data is None:
            return {}
        if not isinstance(data, dict):
            return data
        for key in data:
            if key not in cls.model_fields:
                hint = suggestion(str(key), cls.model_fields)
                context = {"key": str(key), "hint": hint}
                raise PydanticCustomError("unknown_key", "unknown key; {hint}", context)
        return cls._without_blanks(data)

    @classmethod
    def _without_blanks(cls, data: dict[str, Any]) -> dict[str, Any]:
        return {key: value for key, value in data.items() if value is not None}


def _listed(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


def _distinct(values: list[Any]) -> list[Any]:
    if not values:
        raise ValueError("give at least one value")
    if len(set(values)) < len(values):
        repeated = next(value for value in values if values.count(value) > 1)
        raise ValueError(f"{repeated} is listed twice")
    return values


def _pattern(text: str) -> str:
    try:
        re.compile(text)
    except re.error as error:
        raise ValueError(f"not a regular expression: {error}") from None
    return text


def _capturing(text: str) -> str:
    if re.compile(text).groups != 1:
        raise ValueError(r"needs exactly one group around the number, as in 'iters = (\d+)'")
    return text


def _matching(pattern: str, rule: str) -> Callable[[str], str]:
    def check(text: str) -> str:
        if not re.fullmatch(pattern, text):
            raise ValueError(f"'{text}' is not {rule}")
        return text

    return check


def _whole(value: Any) -> Any:
    """YAML reads `5e6` as text."""
    if isinstance(value, str) and re.fullmatch(r"\d+(\.\d*)?[eE]\+?\d\d?", value):
        return float(value)
    if isinstance(value, bool):
        raise ValueError("give a whole number")
    return value


def _quantity(parse: Callable[[Any], float]) -> BeforeValidator:
    return BeforeValidator(parse, json_schema_input_type=float | str)


# One value, or a list of them.
Many = Annotated[list[T], BeforeValidator(_listed)]
Levels = Annotated[list[T], BeforeValidator(_listed), AfterValidator(_distinct)]

Count = Annotated[int, Field(ge=1, le=10**8)]
Steps = Annotated[int, Field(ge=1, le=10**15), BeforeValidator(_whole)]
Positive = Annotated[float, Field(gt=0)]
Duration = Annotated[float, Field(gt=0), _quantity(parse_duration)]
Joules = Annotated[float, Field(gt=0), _quantity(parse_energy)]
Watts = Annotated[float, Field(gt=0), _quantity(parse_power)]
WattsOrZero = Annotated[float, Field(ge=0), _quantity(parse_power)]
Pattern = Annotated[str, AfterValidator(_pattern)]
CapturingPattern = Annotated[Pattern, AfterValidator(_capturing)]
Text = Annotated[str, AfterValidator(_matching(r"[^\0]*", "text without a NUL character"))]
Name = Annotated[str, AfterValidator(_matching(r"[^\x00-\x1f]{1,100}", "a short one-line name"))]
Identifier = Annotated[
    str, AfterValidator(_matching(r"[A-Za-z_]\w*", "a name of letters, digits and underscores"))
]
