"""The forms of the hop, and the choice among them, which is timed on the card."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from joulefront.native.gpu.array import DeviceArray
from joulefront.native.gpu.kernel import Kernel, blocks_for
from joulefront.native.gpu.tuning import tuned
from joulefront.units import counted
from joulefront.workloads.qcd.backend import Quarks
from joulefront.workloads.qcd.gpu.card import Card, GpuKernels
from joulefront.workloads.qcd.gpu.halo import GpuHalo
from joulefront.workloads.qcd.gpu.scalars import DeviceScalars
from joulefront.workloads.qcd.gpu.site_order import GpuHalf, chunk_order
from joulefront.workloads.qcd.gpu.sources import HOP_THREADS, WARP, hop_source

NATURAL = 0
_SIDES = (16, 12, 8, 24)
_WIDTHS = (128, 64, 256)


class HopForm(NamedTuple):
    rhs: int  # in one thread
    width: int  # the sites of a block
    side: int  # of a column in `chunk_order`; or NATURAL

    def __str__(self) -> str:
        order = f"columns of side {self.side}" if self.side else "natural order"
        return (
            f"{counted(self.rhs, 'right-hand side')} a thread, {self.width} sites a block, {order}"
        )


class Hopping:
    """Launches the hop of one precision. Every rank must make the same calls."""

    def __init__(
        self, card: Card, precision: str, halves: Sequence[GpuHalf], links: Sequence[DeviceArray]
    ) -> None:
        self._card, self._precision, self._halves, self._links = card, precision, halves, links
        self._extents, self._sites = card.domain.block.extents, len(halves[0].numbers)
        self._kernels: dict[int, Kernel] = {}
        self._orders: dict[int, DeviceArray | None] = {NATURAL: None}
        self.forms: dict[int, HopForm] = {}  # by the right-hand sides of a field; else it is tuned

    def candidates(self, rhs: int) -> list[HopForm]:
        """The likeliest comes first. Sides that cut this block into the same columns count once."""
        columns = {tuple(blocks_for(n, side) for n in self._extents[1:3]): side for side in _SIDES}
        forms = []
        for each, threads in reversed(HOP_THREADS.items()):
            if rhs % each == 0 and (widest := threads // (rhs // each) // WARP * WARP):
                widths = dict.fromkeys(min(width, widest) for width in (*_WIDTHS, widest))
                sides = *columns.values(), NATURAL
                forms += [HopForm(each, width, side) for width in widths for side in sides]
        return forms

    @cached_property
    def _surfaces(self) -> list[DeviceArray]:
        return [self._card.device.upload(half.surface) for half in self._halves]

    @cached_property
    def _surface_kernel(self) -> GpuKernels:
        """It has one form, with one right-hand side in a thread."""
        return GpuKernels(self._card, hop_source(self._precision, 1, on_surface=True))

    def _kernel(self, rhs: int) -> Kernel:
        if rhs not in self._kernels:
            self._kernels[rhs] = self._card.load(hop_source(self._precision, rhs))["hop"]
        return self._kernels[rhs]

    def _order(self, side: int) -> DeviceArray | None:
        if side not in self._orders:
            self._orders[side] = self._card.device.upload(chunk_order(self._extents, side))
        return self._orders[side]

    def _interior(self, form: HopForm, rhs: int, *arguments: object) -> int:
        blocks, order = blocks_for(self._sites, form.width), self._order(form.side)
        kernel = self._kernel(form.rhs)
        kernel(blocks, (form.width, rhs // form.rhs), self._sites, order, *arguments)
        return blocks

    def _tune(self, out: Quarks, arguments: Sequence[object]) -> HopForm:
        card, forms = self._card, self.candidates(out.rhs)
        # Loading waits for the other ranks, which may choose other forms or find them cached.
        for form in forms if card.domain.ranks.size > 1 else ():
            self._kernel(form.rhs)

        def launch(form: HopForm) -> None:
            self._interior(form, out.rhs, *arguments)

        kernel, problem = self._kernel(forms[0].rhs), [self._extents, out.rhs]
        form = tuned(card.device, kernel, problem, forms, launch, [out.data])
        card.chosen_forms[f"hop_{self._precision}"] = str(form)
        return form

    def apply(
        self, out: Quarks, x: Quarks, halo: GpuHalo | None, addition: Sequence[DeviceArray | None]
    ) -> DeviceScalars:
        """As hop.cu, whose a, b and y are the `addition`. The halo of x has been started."""
        calculator, parity, rhs = self._card.calculator, out.parity, out.rhs
        partials, ghosts = calculator.partials(), halo.ghosts if halo else None
        stencil = self._halves[parity].stencil
        arguments = stencil, self._links[parity], x.data, ghosts, out.data, *addition
        if rhs not in self.forms:
            self.forms[rhs] = self._tune(out, (*arguments, partials))
        blocks = self._interior(self.forms[rhs], rhs, *arguments, partials)
        if halo:
            halo.finish()
            surface, rest = self._surfaces[parity], partials[blocks * rhs :]
            blocks += self._surface_kernel.run("hop", len(surface), rhs, surface, *arguments, rest)
        return calculator.add_up(blocks, rhs)
