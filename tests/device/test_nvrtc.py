import pytest

from device.emulator import usage
from device.samples import SAMPLES
from joulefront.native.build import BuildError
from joulefront.native.gpu.nvrtc import ARCHITECTURES
from joulefront.native.gpu.source import Source


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_registers_spills_and_shared_memory(architecture):
    used = usage(SAMPLES, architecture)
    assert [name for name, kernel in used.items() if kernel.spilled_bytes] == ["spills"]
    assert used["axpy<float>"].registers < used["spills"].registers <= 64
    assert (used["axpy<float>"].shared_bytes, used["sum"].shared_bytes) == (0, 32)


def test_what_only_a_cpu_compiler_knows_is_refused(tmp_path):
    (tmp_path / "k.cu").write_text("\n__global__ void k(real *x) { *x = M_PI; }\n")
    with pytest.raises(BuildError, match=r"k\.cu\(2\).*M_PI"):
        usage(Source(tmp_path / "k.cu", ("k",), {"real": "float"}), "sm_80")
