"""Build the libraries that are preloaded into users' programs.

The headers in this folder let such a library wrap functions without changing how a program runs.
"""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from joulefront.files import digest, file_digest
from joulefront.native.build import build

_HERE = Path(__file__).parent
_VERSIONS = _HERE / "versions.map"
# A rank may start a container with an older glibc, which refuses a library that asks for newer
# symbol versions. Without libc at link time we ask for none. Before 2.34, glibc had more parts.
_ANY_GLIBC = (
    *("-nodefaultlibs", "-Wl,--no-as-needed", "-l:libdl.so.2", "-l:libpthread.so.0"),
    *("-l:librt.so.1", "-l:libc_nonshared.a", "-lgcc"),
)


def build_preload(source: Path, flags: Sequence[str]) -> Path:
    """The library made from `source`, under the name to put into LD_PRELOAD.

    AddressSanitizer ends a program unless the first library's name contains `libasan.so`, because
    an earlier library might replace `malloc`. Ours do not, so the name is a link that satisfies
    the check. ASAN_OPTIONS could turn the check off too, but a job script may overwrite that.
    """
    shared = digest([file_digest(path) for path in [_VERSIONS, *sorted(_HERE.glob("*.h"))]])
    ours = [f"-I{_HERE}", f"-DPRELOAD_{shared}", "-Xlinker", f"--version-script={_VERSIONS}"]
    library = build(source, [*flags, *ours, *_ANY_GLIBC], shared=True)
    link = library.with_suffix(".may-precede-libasan.so")
    with suppress(OSError):  # it exists already, or the file system has no links
        link.symlink_to(library.name)
    return link if link.exists() else library
