"""A claims file: what a work says, and the test of the result tables that would settle it.

Reference: formats, Claims files

A claims file maps names to claims. Each claim needs `says` (its wording), a `quantity` and a
threshold.

- `quantity` is a column, a metric, or a formula with `+ - * /`, brackets and `abs()`. Put names
  with unusual characters in braces.
- `above`, `at_least`, `below` and `at_most` give the threshold, in the column's unit.
- `table` names a [result table](tables.md), by default `cases`, and `select` chooses its rows.
- `against` gives each row a baseline, which meets these conditions and agrees in all other factors.
  `match` lists the factors that must agree instead, where `group` admits any rival.
- `compare` is `ratio` (the default) or `difference`.
- `combine` says what must meet the threshold: `all` matches (the default), `any`, their `mean`
  (geometric for ratios) or their `median`.
- `exact: true` declares that a figure without an interval has no scatter, as for a count.
- `about: gpu` admits only cases that ran on GPUs, and `about: energy` only measured energy.
- `work` (a DOI or IRI), `title` and `locator` cite the source. `threshold_from` is `paper` or
  `ours` (the default).
- `hardware` lists words in the names of the paper's CPU and GPU, and `caveat` any other difference.
- `to_test` is a sentence or a piece of config that would supply evidence.

A condition is a value, a list (or `one_of`), `{other_than: dslash}`, a range such as
`{above: 1, at_most: 8}`, or a regular expression such as `{like: '.*ms'}`. Letter case is ignored.
A baseline takes the first listed value that exists, or the extreme with `{pick: least}` or
`{pick: most}`. You can also select by `cores`, `ranked` (the work is fixed), `crowded` (there are
more threads than cores) and a bag's config keys.

A match is one selected row, with its baseline if it has one. Its figure is the median over the
launches, with the formula applied to each launch. A table without launches supplies its own
intervals, and rows that have none need the `median` of at least six. Where one match of many can
decide the verdict, the intervals are widened to hold for all at once (Bonferroni's correction).

Energy that is flagged `shared` or `inflated`, or that omits a GPU in use, is no evidence. Figures
with different boundaries or regions are not compared. Your own GPU program counts only if NVML
watched its cards and none stayed idle.

A mistake in the file stops the run before anything is launched. A misspelt factor or metric gives
the verdict `not tested` instead, with the nearest name. The report shows the verdicts in the
default study, and whenever the config has `benchmarks`, `literature` or `claims`.
"""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, RootModel, field_validator, model_validator

from joulefront.config.fields import Many, Model, Name, Pattern, Text

_BOUNDS = ("above", "at_least", "below", "at_most")


def _some(values: list[Any]) -> list[Any]:
    if not values:
        raise ValueError("give at least one value")
    return values


Names = Annotated[Many[Name], AfterValidator(_some)]


def number(value: object) -> float | None:
    """Factors are text, but `0.10` and `.1` are one level."""
    try:
        return float(value) if isinstance(value, str | int | float) else None
    except ValueError:
        return None


def is_level(value: object, level: str) -> bool:
    if isinstance(value, bool):
        return level.lower() in (("true", "yes") if value else ("false", "no"))
    figure = number(value)
    return str(value).lower() == level.lower() or (figure is not None and figure == number(level))


class Bounds(Model):
    """A range of numbers, open at one end or at neither."""

    above: float | None = None
    """More than this."""
    at_least: float | None = None
    """This or more."""
    below: float | None = None
    """Less than this."""
    at_most: float | None = None
    """This or less."""

    @property
    def lower(self) -> float | None:
        return self.at_least if self.above is None else self.above

    @property
    def upper(self) -> float | None:
        return self.at_most if self.below is None else self.below

    def is_too_low(self, value: float) -> bool:
        is_on_the_edge = value == self.above
        return self.lower is not None and (value < self.lower or is_on_the_edge)

    def is_too_high(self, value: float) -> bool:
        is_on_the_edge = value == self.below
        return self.upper is not None and (value > self.upper or is_on_the_edge)

    def admits(self, value: float) -> bool:
        return not (self.is_too_low(value) or self.is_too_high(value))

    def bounds_in_words(self) -> str:
        ends = ((name.replace("_", " "), getattr(self, name)) for name in _BOUNDS)
        return " and ".join(f"{name} {end:.12g}" for name, end in ends if end is not None)

    @model_validator(mode="after")
    def _is_a_range(self) -> Self:
        for first, second in (_BOUNDS[:2], _BOUNDS[2:]):
            if {first, second} <= self.model_fields_set:
                raise ValueError(f"give `{first}` or `{second}`, not both")
        lower, upper = self.lower, self.upper
        if lower is not None and upper is not None and not self.admits(lower / 2 + upper / 2):
            raise ValueError(f"no number is {self.bounds_in_words()}")
        return self


class Condition(Bounds):
    """What a column or factor must be. A plain value, or a list, is short for `one_of`."""

    one_of: Names | None = None
    """One of these. For a baseline, the first that exists."""
    other_than: Names | None = None
    """None of these."""
    like: Pattern | None = None
    """A regular expression that matches the whole value."""
    pick: Literal["least", "most"] | None = None
    """For a baseline: of all that would do, the one with the least or the most."""

    @model_validator(mode="before")
    @classmethod
    def _plain_values(cls, data: Any) -> Any:
        keys = data if isinstance(data, dict) else {"one_of": data}
        if all(value is None for value in keys.values()):
            raise ValueError("give a value, a list of values, or a condition such as {above: 0}")
        return keys

    def holds_for(self, value: object) -> bool:
        if value is None:
            return False
        figure = number(value)
        is_bounded = self.lower is not None or self.upper is not None
        return (
            (not self.one_of or any(is_level(value, level) for level in self.one_of))
            and not any(is_level(value, level) for level in self.other_than or ())
            and (not self.like or bool(re.fullmatch(self.like, str(value), re.IGNORECASE)))
            and (not is_bounded or (figure is not None and self.admits(figure)))
        )

    def in_words(self, name: str) -> str:
        parts = [
            " or ".join(self.one_of or ()),
            f"other than {', '.join(self.other_than)}" if self.other_than else "",
            self.like and f"like {self.like}",
            self.bounds_in_words(),
        ]
        subject = f"the {self.pick} {name}" if self.pick else name
        return f"{subject} {' and '.join(filter(None, parts))}".strip()


class Claim(Bounds):
    """A statement, and the range in which a quantity lies if it is true."""

    says: Text
    """The claim, in your own words."""
    work: Names | None = None
    """The work that makes it: its DOI or IRI, or several names of it. Default: it is your own."""
    title: Text | None = None
    """The work's title, for when it is not among the study's `literature`."""
    locator: Name | None = None
    """Where the work says it: `abstract`, `table 3`."""
    hardware: Names | None = None
    """Words that the names of the work's CPU and GPU contain, such as `[POWER8, P100]`."""
    caveat: Text | None = None
    """How the test differs from the work's, other than in hardware."""
    about: Many[Literal["energy", "gpu"]] = Field(default=[])
    """`gpu` counts only cases that ran on one; `energy` only those whose energy was measured."""
    table: Name = "cases"
    """The result table that holds the evidence."""
    select: dict[Name, Condition] = Field(default={})
    """The rows that the claim is about, by column or factor. Default: all."""
    quantity: Annotated[Text, Field(max_length=300)]
    """A column or metric, or a formula of them with `+ - * /`, brackets and `abs()`."""
    against: dict[Name, Condition] = Field(default={})
    """The baseline of each selected row: a row that is like this, and otherwise the same."""
    match: Names | None = None
    """What a row and its baseline share. Default: every factor that `against` does not name."""
    compare: Literal["ratio", "difference"] = "ratio"
    """With a baseline, what is held against the threshold."""
    combine: Literal["all", "any", "mean", "median"] = "all"
    """Of several matches, what must be within the threshold. The mean of ratios is geometric."""
    exact: bool = False
    """Your word that a figure with no interval has no scatter either, as for a count."""
    threshold_from: Literal["paper", "ours"] = "ours"
    """Whether the work states the threshold, or this file's author chose it."""
    to_test: Text | dict[str, Any] | None = None
    """What a study needs in order to test it: a sentence, or a piece of config."""

    @field_validator("says", "title", "caveat")
    @classmethod
    def _on_one_line(cls, text: str) -> str:
        if not text.strip():
            raise ValueError("it is empty")
        return " ".join(text.split())

    @model_validator(mode="after")
    def _is_a_test(self) -> Self:
        if self.lower is None and self.upper is None:
            raise ValueError("give a threshold: `above`, `at_least`, `below` or `at_most`")
        if not self.against and (stray := {"match", "compare"} & self.model_fields_set):
            raise ValueError(f"`{min(stray)}` goes only with `against`")
        if any(condition.pick for condition in self.select.values()):
            raise ValueError("`pick` goes only with `against`")
        if both := self.against.keys() & set(self.match or ()):
            raise ValueError(f"'{min(both)}' is in `against`, so it cannot be in `match` too")
        if self.is_ratio and any(end is not None and end <= 0 for end in (self.lower, self.upper)):
            raise ValueError("a ratio is above 0: for 10% less than the baseline, `below: 0.9`")
        if self.threshold_from == "paper" and not self.work:
            raise ValueError("`threshold_from: paper` needs a `work`")
        return self

    @property
    def is_ratio(self) -> bool:
        return bool(self.against) and self.compare == "ratio"


class Claims(RootModel[dict[Name, Claim]]):
    """A claims file: each claim under its name."""
