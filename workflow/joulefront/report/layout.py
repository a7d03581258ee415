"""Fit a figure's margins, title, legend and tags to their measured text.

It costs a fraction of a layout engine, which would draw the figure again for each format.
"""

import itertools
import textwrap

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.collections import LineCollection
from matplotlib.font_manager import FontProperties
from matplotlib.path import Path
from matplotlib.text import Annotation, Text
from matplotlib.transforms import Bbox

from joulefront.report.words import one_line

# Lengths are in points. At this width the text is legible on a phone and in a journal's column.
WIDTH, TEXT_SIZE = 338, 10
TAG = "_tag"  # the label of an annotation that may be moved

_INCH = 72
_TITLE_SIZE = 11
_USUAL_LEFT, _WIDEST_NAME = 50, 170
_PAD, _TICK, _LINE = 5, 7, 1.25 * TEXT_SIZE
_HANDLE = 3.6 * TEXT_SIZE  # a legend entry's width without its text
_TICK_GAP, _MARKER, _LEADER = 8, 5, 16
_MOST_COLUMNS = 4
_MOST_TRACED = 100  # corners of a line, or bars of a series, that tags keep clear of
_WAYS = ((1, 1), (-1, 1), (1, -1), (-1, -1), (1, 0), (-1, 0), (0, 1), (0, -1))


class FigureLayout:
    def __init__(self, canvas: FigureCanvasAgg, axes: Axes):
        self._figure, self._axes = canvas.figure, axes
        self._renderer = canvas.get_renderer()  # type: ignore[no-untyped-call]
        self._pixels = self._figure.dpi / _INCH

    def arrange(self, title: str, axes_height: float) -> None:
        figure, axes = self._figure, self._axes
        self._place(_USUAL_LEFT, 0, _PAD, axes_height, 0)  # the ticks depend on the axes' size
        axes.autoscale_view()
        loose = [self._box(t) for t in axes.texts if t.get_label() != TAG and not t.get_clip_on()]
        widths = self._narrowed(axes.yaxis)
        y_ticks = max([0, *widths, *(_USUAL_LEFT - _TICK - box.x0 for box in loose)])
        left = _PAD + self._fit_label(axes.yaxis, axes_height) + y_ticks + _TICK
        self._place(left, 0, _PAD, axes_height, 0)
        ticks = self._thinned(axes.xaxis)
        right = _PAD + max([_PAD, *(box.x1 + _PAD - WIDTH for box in ticks)])
        x_ticks = max([0, *(box.height for box in ticks), *(-box.y0 for box in loose)]) + _TICK
        width = WIDTH - left - right
        below = _PAD + self._add_legend() + self._fit_label(axes.xaxis, width) + x_ticks
        title = self._wrapped(one_line(title, 150), WIDTH - 2 * _PAD, _TITLE_SIZE)
        heading = figure.suptitle(title, fontsize=_TITLE_SIZE)
        above = self._box(heading).height + 3 * _PAD
        self._place(left, below, right, axes_height, above)
        heading.set_y(1 - _PAD / (below + axes_height + above))
        axes.xaxis.set_label_coords(0.5, -(x_ticks + _PAD) / axes_height)
        axes.yaxis.set_label_coords(-(y_ticks + _TICK + _PAD) / width, 0.5)
        self._part_tags()

    def _place(self, left: float, below: float, right: float, height: float, above: float) -> None:
        whole = below + height + above
        self._figure.set_size_inches(WIDTH / _INCH, whole / _INCH)
        shares = left / WIDTH, below / whole, 1 - (left + right) / WIDTH, height / whole
        self._axes.set_position(shares)

    def _box(self, text: Text) -> Bbox:
        return Bbox(text.get_window_extent(self._renderer).get_points() / self._pixels)

    def _width(self, text: str, size: float = TEXT_SIZE) -> float:
        measure = self._renderer.get_text_width_height_descent
        font = FontProperties(size=size)
        return float(max(measure(line, font, False)[0] for line in text.split("\n")) / self._pixels)

    def _wrapped(self, text: str, room: float, size: float = TEXT_SIZE) -> str:
        wrapped, letters = text, len(text)
        while (width := self._width(wrapped, size)) > room and letters > 1:
            longest = max(map(len, wrapped.split("\n")))
            letters = min(letters - 1, int(longest * room / width) + 2)
            wrapped = textwrap.fill(text, letters, break_on_hyphens=False)
        return wrapped

    def _fit_label(self, axis: Axis, room: float) -> float:
        """Wrap an axis's label to fit the room, and return its thickness."""
        if not (text := axis.get_label_text()):
            return 0
        wrapped = "\n".join(self._wrapped(line, room) for line in text.splitlines())
        axis.label.set_text(wrapped)
        return _PAD + _LINE * len(wrapped.splitlines())

    def _ticks(self, axis: Axis) -> dict[float, Text]:
        if not (self._axes.axison and axis.get_visible()):
            return {}
        low, high = sorted(axis.get_view_interval())
        ticks = zip(axis.get_majorticklocs(), axis.get_majorticklabels(), strict=False)
        return {at: label for at, label in ticks if low <= at <= high}

    def _narrowed(self, axis: Axis) -> list[float]:
        """Break the names of rows that would squeeze the axes into two lines. Returns widths."""
        ticks = self._ticks(axis)
        widths = [self._box(label).width for label in ticks.values()]
        if max(widths, default=0) <= _WIDEST_NAME:
            return widths
        names = [self._two_lines(label.get_text()) for label in ticks.values()]
        axis.set_ticks(list(ticks), names, linespacing=1.1)
        return list(map(self._width, names))

    def _two_lines(self, text: str) -> str:
        letters = len(text)
        while (wrapped := self._wrapped(one_line(text, letters), _WIDEST_NAME)).count("\n") > 1:
            letters = letters * 9 // 10
        return wrapped

    def _thinned(self, axis: Axis) -> list[Bbox]:
        """Keep every second or third tick from the last, if their labels would touch."""
        ticks = dict(reversed(self._ticks(axis).items()))
        boxes = [self._box(label) for label in ticks.values()]
        stride = 1
        while any(a.padded(_TICK_GAP).overlaps(b) for a, b in itertools.pairwise(boxes[::stride])):
            stride += 1
        if stride > 1:
            labels = [label.get_text() for label in ticks.values()]
            axis.set_ticks(list(ticks)[::stride], labels[::stride])
        return boxes[::stride]

    def _add_legend(self) -> float:
        """Put the legend below the axes, and return its height."""
        handles, labels = self._axes.get_legend_handles_labels()
        if not labels:
            return 0
        labels = [self._wrapped(one_line(label, 120), WIDTH - _HANDLE) for label in labels]
        columns = int(WIDTH // (_HANDLE + max(map(self._width, labels))))
        legend = self._figure.legend(
            handles, labels, loc="lower center", ncols=min(_MOST_COLUMNS, max(1, columns))
        )
        return float(legend.get_window_extent(self._renderer).height / self._pixels)

    def _part_tags(self) -> None:
        """Put each tag where it covers the least of other tags, of marks and of lines."""
        axes = self._axes
        tags = [t for t in axes.texts if isinstance(t, Annotation) and t.get_label() == TAG]
        if not tags:
            return
        marks, strokes = [np.empty((0, 2))], []
        for line in axes.lines:
            path = line.get_path().transformed(line.get_transform())
            corners = np.asarray(path.vertices) / self._pixels
            if line.get_marker() != "None":
                marks.append(corners)
            if line.get_linestyle() != "None" and 1 < len(corners) <= _MOST_TRACED:
                strokes.append(Path(corners))
        for bars in axes.findobj(LineCollection):
            if len(segments := bars.get_segments()) <= _MOST_TRACED:
                strokes += [
                    Path(axes.transData.transform(ends) / self._pixels) for ends in segments
                ]
        points = np.vstack(marks)
        frame = Bbox(axes.bbox.get_points() / self._pixels)
        taken: list[Bbox] = []

        def cost(box: Bbox, own: np.ndarray) -> float:
            is_outside = not (frame.contains(*box.min) and frame.contains(*box.max))
            covered = box.padded(_MARKER - 1).count_contains(points)
            crossed = any(stroke.intersects_bbox(box, filled=False) for stroke in strokes)
            clashes = is_outside + box.padded(3).count_overlaps(taken)
            away = np.hypot(*(np.vstack([own, points]) - box.get_points().mean(axis=0)).T)
            is_nearer_another = away.min() < away[0] - 1
            return float(10 * clashes + min(covered, 5) + is_nearer_another + crossed / 2)

        for tag in tags:
            point = axes.transData.transform(tag.xy) / self._pixels
            size = np.array([self._width(tag.get_text()), TEXT_SIZE])
            steps = [
                np.array(way) * (size / 2 + reach) for reach in (_MARKER, _LEADER) for way in _WAYS
            ]
            boxes = [Bbox([point + step - size / 2, point + step + size / 2]) for step in steps]
            best = min(range(len(steps)), key=lambda index: cost(boxes[index], point))
            taken.append(boxes[best])
            tag.xyann = tuple(steps[best])
            if tag.arrow_patch:
                tag.arrow_patch.set_visible(best >= len(_WAYS))
