"""The command line and the environment of one launch.

Reference: rules, Unusual programs
Programs that use a sanitizer or serial MPI stubs, define their own `MPI_Init`, or load MPI at run
time are measured as they are. Your own `LD_PRELOAD` and `ASAN_OPTIONS` are kept. The ranks of a
statically linked MPI cannot be counted, which gives a warning.
"""

import os
import shlex
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from joulefront import secrets
from joulefront.config.hiding import named_in_script, revealed_in_script
from joulefront.errors import BadInput
from joulefront.machine import shell
from joulefront.machine.binding import Binding
from joulefront.machine.layout import Layout

# Snakemake sets these to a rule's thread count. Unset, the libraries follow OMP_NUM_THREADS.
_SET_BY_SNAKEMAKE = (
    "GOTO_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "NUMEXPR_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
)


@dataclass(frozen=True)
class Command:
    """All that is needed to start a case, by the runner or by hand."""

    argv: Sequence[str]
    variables: dict[str, str]
    layout: Layout | None = None  # what the launch must prove
    launcher: Sequence[str] = ()
    is_step: bool = False  # the launcher is srun
    is_mpi: bool = False
    bind: bool = False
    knobs: Mapping[str, float] = field(default_factory=dict)  # turned on each node by us
    clocks: Mapping[str, float] = field(default_factory=dict)  # turned by the launcher
    policy: str | None = None  # of the low-power library
    binding: Binding | None = None  # what the ranks must report
    before: str = ""  # bash scripts around it, which are not timed
    after: str = ""
    shown: "Command | None" = field(default=None, repr=False)  # with markers for its secrets

    def _texts(self) -> str:
        return " ".join(
            [*self.launcher, *self.argv, *self.variables.values(), self.before, self.after]
        )

    def split_at_script(self) -> tuple[Sequence[str], str | None]:
        """The arguments in front of its shell script, and that script if it has one."""
        for index, word in enumerate(self.argv):
            if word == "bash" and (script := shell.script_of(self.argv[index:])) is not None:
                return self.argv[:index], script
        return self.argv, None

    def revealed(self) -> "Command":
        """With its secrets in place of their markers. As text, it still names variables."""
        if not secrets.MARKER.search(self._texts()):
            return self
        words, script = self.split_at_script()
        argv = list(map(secrets.revealed, words))
        return replace(
            self,
            argv=argv if script is None else argv + shell.argv(revealed_in_script(script)),
            variables={name: secrets.revealed(text) for name, text in self.variables.items()},
            launcher=list(map(secrets.revealed, self.launcher)),
            before=revealed_in_script(self.before),
            after=revealed_in_script(self.after),
            shown=self,
        )

    def environment(self) -> dict[str, str]:
        if lost := secrets.MARKER.search(self._texts()):
            raise BadInput(
                f"the secret {lost[1]} is not stored, so only `joulefront run` can launch this case"
            )
        inherited = {k: v for k, v in os.environ.items() if k != secrets.VARIABLE}
        if self.variables:
            inherited = {k: v for k, v in inherited.items() if k not in _SET_BY_SNAKEMAKE}
        return inherited | self.variables

    def __str__(self) -> str:
        if self.shown:
            return str(self.shown)
        assignments = [f"{name}={shlex.quote(value)}" for name, value in self.variables.items()]
        lowpower = [sys.executable, "-m", "joulefront", "lowpower", f"--policy={self.policy}"]
        words, script = self.split_at_script()
        parts = map(shlex.quote, [*self.launcher, *(lowpower if self.policy else []), *words])
        in_bash = [] if script is None else [shell.to_paste(named_in_script(script))]
        return named_in_script(" ".join([*assignments, *parts, *in_bash]))
