"""Run versions where they can run, check their answers, and keep only a GPU's times."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from joulefront.errors import JoulefrontError
from joulefront.native.gpu import discovery, nvrtc
from joulefront.native.gpu.device import Device
from joulefront.workloads.offload import compilers, cuda, openacc
from joulefront.workloads.offload.code_lines import code_lines
from joulefront.workloads.offload.problem import Instance
from joulefront.workloads.offload.suite import CUDA, DEFAULT_SIZE, ONLY_COMPILED, SIZES, Variant
from joulefront.workloads.offload.tally import Execution, Length
from joulefront.workloads.result import Metrics

VERIFIED, SKIPPED, FAILED = "verified", "skipped", "failed"


@dataclass(frozen=True)
class VariantRun:
    variant: Variant
    status: str
    reason: str = ""
    details: dict[str, Any] = field(default_factory=dict)  # with null for each withheld time
    metrics: Metrics = field(default_factory=dict)


class Suite:
    """With the device `gpu`, a version that cannot run there fails. Otherwise it is skipped."""

    def __init__(self, device: str, length: Length, program: Path | None) -> None:
        self._demanded, self._length, self._packed = device == "gpu", length, program
        self._no_gpu = "the device cpu was chosen" if device == "cpu" else ""
        if device == "auto":
            try:
                discovery.visible_uuids()
            except discovery.NoGpu as error:
                self._no_gpu = str(error)
        self.on_gpu = self._demanded or not (
            self._no_gpu or discovery.is_emulator(discovery.cupy_module())
        )
        self.default_size = DEFAULT_SIZE if self.on_gpu else SIZES[0]

    @cached_property
    def _device(self) -> Device:
        return Device()

    @cached_property
    def _program(self) -> Path:
        return self._packed or compilers.program(compilers.find(for_gpu=self.on_gpu))

    def outcomes(self, variants: Sequence[Variant], size: str, seed: int) -> Iterator[VariantRun]:
        problem = None
        for variant in variants:
            try:
                if variant.model == CUDA and self._no_gpu:
                    yield VariantRun(variant, SKIPPED, f"{_compiles(variant.name)}: {self._no_gpu}")
                    continue
                runner = self._device if variant.model == CUDA else self._program
                if not problem or problem.name != variant.name:
                    problem = Instance(variant.name, size, seed)
                yield self._checked(variant, problem, self._run(runner, problem, variant.version))
            except discovery.NoGpu:
                raise
            except JoulefrontError as error:
                lacking = isinstance(error, compilers.NoCompiler) and not self._demanded
                yield VariantRun(variant, SKIPPED if lacking else FAILED, str(error))

    def _run(self, runner: Device | Path, problem: Instance, version: str) -> Execution:
        if isinstance(runner, Device):
            return cuda.run(runner, problem, version, self._length)
        run = openacc.run(runner, problem, version, self._length, on_gpu=self.on_gpu)
        if self.on_gpu and run.device != "gpu":
            raise JoulefrontError("OpenACC fell back to the host, where a GPU was asked for")
        return run

    def _checked(self, variant: Variant, problem: Instance, run: Execution) -> VariantRun:
        details: dict[str, Any] = {"device": run.device, "compiler": run.compiler}
        if fault := problem.fault(run.outputs, variant.version):
            return VariantRun(variant, FAILED, fault, details)
        metrics = run.tally.counts() | {
            "data_bytes": (problem.size_bytes, "B"),
            "code_lines": (code_lines(variant), ""),
            f"compiler.{run.compiler.replace(' ', '.')}": (1, ""),  # the tables hold no text
        }
        times = run.tally.times_s()
        if run.device != "gpu":
            return VariantRun(variant, VERIFIED, "", details | dict.fromkeys(times), metrics)
        metrics |= {name: (time_s, "s") for name, time_s in times.items()}
        if streamed := problem.algorithm.streamed_bytes:
            metrics["kernel_gbs"] = (streamed(problem.numbers) / times["kernel_s"] / 1e9, "GB/s")
        return VariantRun(variant, VERIFIED, "", details | {"gpu_name": run.device_name}, metrics)


@cache
def _compiles(name: str) -> str:
    """Compile a CUDA version without a GPU, and return the words for the result."""
    try:
        for architecture in nvrtc.ARCHITECTURES:
            nvrtc.usage(cuda.source(name), architecture)
    except nvrtc.NoNvrtc:
        return "not run"
    return ONLY_COMPILED
