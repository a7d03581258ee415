"""The keys of the built-in benchmarks, made from their catalogue."""

from typing import TYPE_CHECKING, Annotated, Any

from pydantic import AfterValidator, Field, create_model

from joulefront.config.fields import Levels, Model, Text
from joulefront.config.programs import Experiment
from joulefront.errors import suggestion
from joulefront.workloads.benchmark import Benchmark, ConfigKey
from joulefront.workloads.catalogue import BENCHMARKS


def _option_field(option: ConfigKey) -> tuple[Any, Any]:
    def chosen(text: str) -> str:
        if option.choices and text.lower() not in option.choices:
            raise ValueError(f"'{text}' is not known; {suggestion(text, option.choices)}")
        return text.lower() if option.choices else text

    value = Annotated[Text, AfterValidator(chosen)]
    default = list(option.default) or None
    return Levels[value] | None, Field(default, description=option.description)


def _benchmark_model(name: str, benchmark: Benchmark) -> type[Experiment]:
    fields: dict[str, Any] = {key: _option_field(o) for key, o in benchmark.options.items()}
    return create_model(name.title(), __base__=Experiment, **fields)


BENCHMARK_MODELS = {name: _benchmark_model(name, b) for name, b in BENCHMARKS.items()}


class _Benchmarks(Model):
    """Built-in programs: the keys of any program, with their own options in place of `run`."""

    @classmethod
    def _without_blanks(cls, data: dict[str, Any]) -> dict[str, Any]:
        return {name: settings or {} for name, settings in data.items()}

    def chosen(self) -> dict[str, Experiment]:
        return {name: settings for name, settings in self if settings is not None}


if TYPE_CHECKING:
    Benchmarks = _Benchmarks
else:
    Benchmarks = create_model(
        "Benchmarks",
        __base__=_Benchmarks,
        __doc__=_Benchmarks.__doc__,
        **{name: (model | None, None) for name, model in BENCHMARK_MODELS.items()},
    )
