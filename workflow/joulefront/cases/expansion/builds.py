"""From a program's `build` to the script, the folder and the sources of one case."""

import os
import re
import shlex
import shutil
from collections.abc import Iterable, Mapping
from pathlib import Path

from joulefront.cases.case import Build, Case
from joulefront.cases.expansion import template
from joulefront.cases.expansion.executables import files_run_by_script
from joulefront.cases.spec import Spec
from joulefront.cases.target import Target
from joulefront.config.hiding import Hider
from joulefront.config.reading import Mistake
from joulefront.config.site import DEFAULT_MPI
from joulefront.errors import BadInput
from joulefront.files import digest
from joulefront.machine.mpi import identify, own_tool

_VARIABLES = ("CC", "CXX", "FC", "CFLAGS", "CXXFLAGS", "FFLAGS", "CPPFLAGS", "LDFLAGS")
# A word with a source's suffix, unless the script writes it.
_SOURCE = re.compile(
    r"""(?<![>\s])\s+['"]?([^\s'";&|<>]+\.(?:c|cc|cpp|cxx|cu|hip|h|hpp|f|f90|f95|f03|f08))\b(?!\.)""",
    re.IGNORECASE,
)


def _mpicc(name: str, target: Target) -> str:
    launcher = Path(target.launcher_of(name)[0])
    beside = shutil.which(f"mpicc{launcher.suffix}", path=launcher.parent)  # Debian's .openmpi
    own = own_tool("mpicc") if name == DEFAULT_MPI else None
    if found := own if identify(str(launcher)).is_step else beside:
        return found
    raise BadInput(f"{{mpicc}}: MPI '{name}' has no mpicc beside {launcher}; name the compiler")


def _exports(spec: Spec) -> str:
    """The `export` lines for CC, CFLAGS and the like, as set where the study was resolved."""
    if (key := "build variables") not in spec.system:
        given = (name for name in _VARIABLES if name in os.environ)
        line = "".join(f"export {n}={shlex.quote(os.environ[n])}; " for n in given)
        spec.system[key] = Hider().command(line)
    return spec.system[key]


def build_of(
    text: str, case: Case, values: Mapping[str, object], target: Target, spec: Spec
) -> Build:
    """The case's build. The caller changes its `product` if the build writes outside {build}."""
    named, mpi = template.placeholders(text), case.mpi or DEFAULT_MPI
    recipe = template.fill_build(text, {**values, "build": "{build}", "mpicc": f"mpicc of {mpi}"})
    recipe = _exports(spec) + recipe
    # A build may hold paths, in a program or in make's files, so one that was moved is not used.
    results = spec.study.results.absolute()
    places = [target.place(case.allocation), str(results), str(Path.cwd())]
    folder = results / "build" / digest([recipe, places])
    mpicc = _mpicc(mpi, target) if "mpicc" in named else ""
    script = template.fill_build(text, {**values, "build": folder, "mpicc": mpicc}).strip()
    sources = [
        *map(Path, _SOURCE.findall(script)),
        *(path for path in files_run_by_script(script) if is_given(path, folder)),
    ]
    found = (p for p in sources if p.is_file() and is_outside(p, folder) and str(p) != mpicc)
    return Build(_exports(spec) + script, recipe, folder, tuple(dict.fromkeys(found)), str(folder))


def is_outside(path: Path, folder: Path) -> bool:
    return folder not in path.absolute().parents


def is_given(path: Path, folder: Path) -> bool:
    """Whether a file that a command runs is a tool or a script, and not a product of the build."""
    is_tool = shutil.which(path.name) == str(path) and Path.cwd() not in path.absolute().parents
    return is_outside(path, folder) and (is_tool or not shutil.which(path.absolute()))


def refuse_clashes(cases: Iterable[Case]) -> None:
    """Refuse builds that write the same file, since all builds come before the first launch."""
    first: dict[str, Case] = {}
    for case in cases:
        if not case.build:
            continue
        other = first.setdefault(case.build.product, case)
        if other.build and other.build.folder != case.build.folder:
            raise Mistake(
                ("programs", case.program, "build"),
                f"'{case}' and '{other}' are built differently, but both run "
                f"{case.build.product}. Give each its own folder: write to {{build}}/NAME, "
                "and run that",
            )
