"""The suite's ratios between the models, and the gains within each, from launches on a GPU."""

from collections.abc import Iterator, Sequence

from joulefront.report import words
from joulefront.report.blocks import Block, Cell, Plot, Subheading, Table, cell
from joulefront.report.sections.offload_plot import MEAN, Line, Series, rows_plot
from joulefront.report.sections.offload_samples import ENERGY, Sampled, mean_of, quotient
from joulefront.stats.intervals import Estimate
from joulefront.units import format_duration, three_digits
from joulefront.workloads.offload import suite
from joulefront.workloads.offload.suite import MODEL_NAMES, MODELS, OPTIMISED, PLAIN, TEN, VERSIONS

_FIGURES = {"kernel_s": "Kernels", "transfer_s": "Transfers", "total_s": "Total", ENERGY: "Energy"}
_AXIS = "Ratio, CUDA / OpenACC\n(below 1: OpenACC takes more)"
_ON_MEAN = "The geometric mean leaves out dslash."


def ratio_cell(figure: Estimate | None) -> str | Cell:
    return cell(figure, three_digits) if figure else ""


def energy_note(cases: Sequence[Sampled]) -> str:
    kinds = sorted({kind for one in cases for kind in one.energy_kinds})
    if not kinds:
        return "No sensor measured the GPU for this work alone, so there is no ratio of energies."
    flags = sorted({flag for one in cases for flag in one.energy_flags})
    return (
        f"Energies are measured ({'; '.join(f'{how}, boundary: {what}' for what, how in kinds)})."
        + (f" Some are flagged {', '.join(flags)}: see the table of cases." if flags else "")
    )


def _with_mean(figures: dict[Line, Estimate | None]) -> dict[Line, Estimate]:
    known = {line: figure for line, figure in figures.items() if figure}
    of_ten = [figure for (name, _), figure in known.items() if name in TEN]
    return known | ({MEAN: mean_of(of_ten)} if len(of_ten) > 1 else {})


class PortComparison:
    """Cases that differ only in benchmark, size, model and version."""

    def __init__(self, cases: list[Sampled], setting: str) -> None:
        from joulefront.workloads.offload.problem import algorithm  # it imports SciPy

        self._cases, self._setting = {}, setting
        for one in cases:
            name, model, version = (one.factors[key] for key in ("name", "model", "version"))
            self._cases[name, one.factors.get("size", suite.DEFAULT_SIZE), model, version] = one
            energies, passes = one.samples.get(ENERGY, {}), one.samples["passes"]
            energies.update({key: joules / passes[key] for key, joules in energies.items()})
        self._names = [name for name in suite.NAMES if any(key[0] == name for key in self._cases)]
        self._sizes = [size for size in suite.SIZES if any(key[1] == size for key in self._cases)]
        self._largest = self._sizes[-1]
        self._kernels = {name: algorithm(name).kernels for name in self._names}
        self._lines = [(name, kernel) for name in self._names for kernel in self._kernels[name]]

    def blocks(self) -> Iterator[Block]:
        where = words.joined(f"size {self._largest}", self._setting)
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

    def _ratio(self, name: str, version: str, figure: str, size: str = "") -> Estimate | None:
        cuda, openacc = (self._cases.get((name, size or self._largest, m, version)) for m in MODELS)
        return quotient(cuda, openacc, figure)

    def _ratios(self, version: str, figure: str, size: str = "") -> dict[Line, Estimate]:
        return _with_mean({(n, ""): self._ratio(n, version, figure, size) for n in self._names})

    def _gain(self, name: str, model: str, figure: str) -> Estimate | None:
        plain, optimised = (self._cases.get((name, self._largest, model, v)) for v in VERSIONS)
        return quotient(plain, optimised, figure)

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
                basis = f"of {sum(name in TEN for name, _ in columns[0])}, without dslash"
                rows.append([Cell("geometric mean", basis), *ratios, "", ""])
            else:
                sides = (self._cases[line[0], self._largest, model, version] for model in MODELS)
                rows.append([line[0], *ratios, *map(_side, sides)])
        headings = [*(f"{heading}, ratio" for heading in _FIGURES.values()), *MODEL_NAMES.values()]
        if rows:
            yield Table([f"{version.capitalize()} versions", *headings], rows)

    def _ratio_plots(self, where: str) -> Iterator[Block]:
        series = {
            v: _with_mean({(n, k): self._ratio(n, v, f"kernel_s.{k}") for n, k in self._lines})
            for v in VERSIONS
        }
        title = f"Ratio of each kernel's time, at {where}"
        caption = f"All launches of a kernel in one pass. {_ON_MEAN}"
        yield from self._plot("kernels", title, caption, _AXIS, series)
        for version in VERSIONS:
            title = f"Ratios of the {version} versions, at {where}"
            caption = f"The total holds the kernels, the transfers and the host's work. {_ON_MEAN}"
            series = {text.lower(): self._ratios(version, name) for name, text in _FIGURES.items()}
            yield from self._plot(f"benchmarks {version}", title, caption, _AXIS, series)

    def _gain_rows(self) -> Iterator[list[str | Cell]]:
        """A kernel's optimisations show in its own time, the others in the transfers' time."""
        for name, kernels in self._kernels.items():
            parts = {k: (f"kernel_s.{k}", made._asdict()) for k, made in kernels.items()}
            parts["transfers"] = "transfer_s", suite.TRANSFER_OPTIMISATIONS
            for part, (figure, made) in parts.items():
                cells: list[str | Cell] = []
                for model in MODELS:
                    gain = self._gain(name, model, figure)
                    cells += [", ".join(made[model]) if gain else "", ratio_cell(gain)]
                if any(cells):
                    yield [f"{name}, {part}", *cells]

    def _gains(self, where: str) -> Iterator[Block]:
        if not (rows := list(self._gain_rows())):
            return
        yield Subheading(f"Gains from optimising, at {where}")
        axis = "Ratio of times, plain / optimised\n(above 1: a gain)"
        series = {
            label: {(n, k): g for n, k in self._lines if (g := self._gain(n, m, f"kernel_s.{k}"))}
            for m, label in MODEL_NAMES.items()
        }
        title = f"What optimising gained for each kernel, at {where}"
        caption = "The table of gains names the optimisations."
        yield from self._plot("gains of kernels", title, caption, axis, series)
        series = {
            f"{MODEL_NAMES[model]}: {made}": _with_mean(
                {(name, ""): self._gain(name, model, "transfer_s") for name in self._names}
            )
            for model, (made,) in suite.TRANSFER_OPTIMISATIONS.items()
        }
        title = f"What optimising gained for the transfers, at {where}"
        caption = "Pinned memory makes each copy faster, and a data region makes fewer copies."
        yield from self._plot("gains of transfers", title, caption, axis, series)
        yield Table(["Part", "In CUDA", "Times as fast", "In OpenACC", "Times as fast"], rows)

    def _size_plots(self) -> Iterator[Block]:
        if len(self._sizes) == 1:
            yield "List several values of `size` to see how the ratios depend on the data's size."
            return
        yield Subheading(f"Ratios by data size {self._setting}".strip())
        version = OPTIMISED if any(key[3] == OPTIMISED for key in self._cases) else PLAIN
        for figure, what in (("kernel_s", "kernel"), ("total_s", "total")):
            title = f"Ratio of {what} time by data size: {version} versions {self._setting}".strip()
            caption = f"On small data, the cost of a call decides. {_ON_MEAN}"
            series = {self._size_label(s): self._ratios(version, figure, s) for s in self._sizes}
            yield from self._plot(f"{what} time by size", title, caption, _AXIS, series)

    def _size_label(self, size: str) -> str:
        sizes = [one.median("data_bytes") for key, one in self._cases.items() if key[1] == size]
        return f"{size}: {words.span(sizes, words.format_bytes)}"


def _side(one: Sampled) -> Cell:
    ways = [
        f"{one.median(f'{way}s'):,.0f} {word}, {words.format_bytes(one.median(f'{way}_bytes'))}"
        for way, word in (("upload", "up"), ("download", "down"))
    ]
    return Cell(format_duration(one.median("total_s")), f"copies: {'; '.join(ways)}")
