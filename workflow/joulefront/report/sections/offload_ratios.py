"""The suite's ratios between the models, and the gains within each, from launches on a GPU."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from joulefront.report import words
from joulefront.report.blocks import Block, Cell, Plot, Subheading, Table, cell
from joulefront.report.sections.offload_plot import MEAN, Line, Series, rows_plot
from joulefront.report.sections.offload_samples import ENERGY, Sampled, mean_of, quotient
from joulefront.stats.intervals import Estimate
from joulefront.units import format_duration, three_digits
from joulefront.workloads.offload.suite import (
    CUDA,
    DEFAULT_SIZE,
    MODEL_NAMES,
    MODELS,
    NAMES,
    OPENACC,
    OPTIMISED,
    PLAIN,
    SIZES,
    TEN,
    TRANSFER_OPTIMISATIONS,
    VERSIONS,
)

if TYPE_CHECKING:
    from joulefront.workloads.offload.algorithm import Optimisations

_FIGURES = {"kernel_s": "Kernels", "transfer_s": "Transfers", "total_s": "Total", ENERGY: "Energy"}
_AXIS = "Ratio, CUDA / OpenACC\n(below 1: OpenACC takes more)"
_MEAN_CAPTION = "The geometric mean leaves out dslash."


def ratio_cell(figure: Estimate | None) -> str | Cell:
    return cell(figure, three_digits) if figure else ""


def energy_note(cases: Sequence[Sampled]) -> str:
    kinds = sorted({kind for one in cases for kind in one.energy_kinds})
    if not kinds:
        return "No sensor measured the GPU, so there is no ratio of energies."
    flags = sorted({flag for one in cases for flag in one.energy_flags})
    return (
        f"Energies are measured ({'; '.join(f'{how}, boundary: {what}' for what, how in kinds)})."
        + (f" Some are flagged {', '.join(flags)}: see the table of cases." if flags else "")
    )


def _with_mean(figures: dict[Line, Estimate | None]) -> dict[Line, Estimate]:
    known = {line: figure for line, figure in figures.items() if figure}
    of_ten = [figure for (name, _), figure in known.items() if name in TEN]
    return known | ({MEAN: mean_of(of_ten)} if len(of_ten) > 1 else {})


class Comparison:
    """Cases that differ only in benchmark, size, model and version."""

    def __init__(self, cases: list[Sampled], setting: str) -> None:
        from joulefront.workloads.offload.problem import algorithm  # it imports SciPy

        self._cases, self._setting = {}, setting
        for one in cases:
            name, model, version = (one.factors[key] for key in ("name", "model", "version"))
            self._cases[name, one.factors.get("size", DEFAULT_SIZE), model, version] = one
            energies, passes = one.samples.get(ENERGY, {}), one.samples["passes"]
            energies.update({key: joules / passes[key] for key, joules in energies.items()})
        self._names = [name for name in NAMES if any(key[0] == name for key in self._cases)]
        self._sizes = [size for size in SIZES if any(key[1] == size for key in self._cases)]
        self._largest = self._sizes[-1]
        self._kernels: dict[Line, Optimisations] = {
            (name, kernel): optimisations
            for name in self._names
            for kernel, optimisations in algorithm(name).kernels.items()
        }

    def blocks(self) -> Iterator[Block]:
        where = ", ".join(filter(None, [f"size {self._largest}", self._setting]))
        yield Subheading(f"Ratios at {where}")
        yield (
            "Both models are timed by the host's clock, from each call until the GPU "
            "is idle. Figures are for one pass: medians over the launches, with 95% intervals. "
            + energy_note(list(self._cases.values()))
            + self._empty_launches()
        )
        yield from self._ratio_plots(where)
        for version in VERSIONS:
            yield from self._ratio_table(version)
        yield from self._gains(where)
        yield from self._size_plots()

    def _case(self, name: str, model: str, version: str, size: str = "") -> Sampled | None:
        return self._cases.get((name, size or self._largest, model, version))

    def _ratio(self, name: str, version: str, figure: str, size: str = "") -> Estimate | None:
        cuda, openacc = (self._case(name, model, version, size) for model in (CUDA, OPENACC))
        return quotient(cuda, openacc, figure)

    def _ratios(self, version: str, figure: str, size: str = "") -> dict[Line, Estimate]:
        return _with_mean({(n, ""): self._ratio(n, version, figure, size) for n in self._names})

    def _gain(self, name: str, model: str, figure: str) -> Estimate | None:
        return quotient(self._case(name, model, PLAIN), self._case(name, model, OPTIMISED), figure)

    def _plot(self, name: str, title: str, caption: str, axis: str, series: Series) -> list[Plot]:
        return rows_plot(f"offload {name} {self._setting}".strip(), title, caption, axis, series)

    def _empty_launches(self) -> str:
        floors = {
            model: min(one.median("empty_launch_s") for one in alike)
            for model in MODELS
            if (alike := [one for key, one in self._cases.items() if key[2] == model])
        }
        times = [f"{format_duration(s)} in {MODEL_NAMES[model]}" for model, s in floors.items()]
        return f" A kernel's time includes its launch, which takes {' and '.join(times)} at least."

    def _ratio_table(self, version: str) -> Iterator[Block]:
        columns = [self._ratios(version, figure) for figure in _FIGURES]
        rows: list[list[str | Cell]] = []
        for line in columns[0]:
            ratios = [ratio_cell(column.get(line)) for column in columns]
            if line == MEAN:
                count = sum(name in TEN for name, _ in columns[0])
                rows.append(
                    [Cell("geometric mean", f"of {count}, without dslash"), *ratios, "", ""]
                )
            else:
                sides = (self._cases[line[0], self._largest, model, version] for model in MODELS)
                rows.append([line[0], *ratios, *map(_side, sides)])
        if rows:
            headings = [f"{heading}, ratio" for heading in _FIGURES.values()]
            yield Table(
                [f"{version.capitalize()} versions", *headings, *MODEL_NAMES.values()], rows
            )

    def _ratio_plots(self, where: str) -> Iterator[Block]:
        yield from self._plot(
            "kernels",
            f"Ratio of each kernel's time, at {where}",
            f"All launches of a kernel in one pass. {_MEAN_CAPTION}",
            _AXIS,
            {
                version: _with_mean(
                    {(n, k): self._ratio(n, version, f"kernel_s.{k}") for n, k in self._kernels}
                )
                for version in VERSIONS
            },
        )
        for version in VERSIONS:
            yield from self._plot(
                f"benchmarks {version}",
                f"Ratios of the {version} versions, at {where}",
                f"The total holds the kernels, the transfers and the host's work. {_MEAN_CAPTION}",
                _AXIS,
                {label.lower(): self._ratios(version, name) for name, label in _FIGURES.items()},
            )

    def _gains(self, where: str) -> Iterator[Block]:
        """A kernel's optimisations show in its own time, the others in the transfers' time."""
        rows: list[list[str | Cell]] = []
        series: dict[str, dict[Line, Estimate]] = {label: {} for label in MODEL_NAMES.values()}
        for name in self._names:
            parts = {
                k: (f"kernel_s.{k}", o._asdict())
                for (n, k), o in self._kernels.items()
                if n == name
            }
            for part, (figure, made) in (
                parts | {"": ("transfer_s", TRANSFER_OPTIMISATIONS)}
            ).items():
                gains = {model: self._gain(name, model, figure) for model in MODELS}
                row: list[str | Cell] = [f"{name}, {part or 'transfers'}"]
                for model, gain in gains.items():
                    row += [", ".join(made[model]), ratio_cell(gain)] if gain else ["", ""]
                    if gain and part:
                        series[MODEL_NAMES[model]][name, part] = gain
                rows += [row] if any(gains.values()) else []
        if not rows:
            return
        yield Subheading(f"Gains from optimising, at {where}")
        axis = "Ratio of times, plain / optimised\n(above 1: a gain)"
        caption = "The table of gains names the optimisations."
        yield from self._plot(
            "gains of kernels",
            f"What optimising gained for each kernel, at {where}",
            caption,
            axis,
            series,
        )
        yield from self._plot(
            "gains of transfers",
            f"What optimising gained for the transfers, at {where}",
            "Pinned memory makes each copy faster, and a data region makes fewer copies.",
            axis,
            {
                f"{MODEL_NAMES[model]}: {made}": _with_mean(
                    {(name, ""): self._gain(name, model, "transfer_s") for name in self._names}
                )
                for model, (made,) in TRANSFER_OPTIMISATIONS.items()
            },
        )
        yield Table(["Part", "In CUDA", "Times as fast", "In OpenACC", "Times as fast"], rows)

    def _size_plots(self) -> Iterator[Block]:
        if len(self._sizes) == 1:
            yield "List several values of `size` to see how the ratios depend on the data's size."
            return
        yield Subheading(f"Ratios by data size {self._setting}".strip())
        version = OPTIMISED if any(key[3] == OPTIMISED for key in self._cases) else PLAIN
        for figure, what in (("kernel_s", "kernel"), ("total_s", "total")):
            yield from self._plot(
                f"{what} time by size",
                f"Ratio of {what} time by data size: {version} versions {self._setting}".strip(),
                f"On small data, the cost of a call decides. {_MEAN_CAPTION}",
                _AXIS,
                {
                    self._size_label(size): self._ratios(version, figure, size)
                    for size in self._sizes
                },
            )

    def _size_label(self, size: str) -> str:
        sizes = [one.median("data_bytes") for key, one in self._cases.items() if key[1] == size]
        ends = dict.fromkeys(words.format_bytes(end(sizes)) for end in (min, max))
        return f"{size}: {' to '.join(ends)}"


def _side(one: Sampled) -> Cell:
    ways = [
        f"{one.median(f'{way}s'):,.0f} {word}, {words.format_bytes(one.median(f'{way}_bytes'))}"
        for way, word in (("upload", "up"), ("download", "down"))
    ]
    return Cell(format_duration(one.median("total_s")), f"copies: {'; '.join(ways)}")
