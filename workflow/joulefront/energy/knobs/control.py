"""Turn knobs for one launch, and leave the machine as it was found.

Reference: rules, Clocks and power caps

The knobs have been tested on copies of sysfs and on stand-ins for NVIDIA's libraries, but not on
real devices. `gpu_mhz` needs Volta or later. AMD GPUs and MIG slices have no knobs. The GPU knobs
need root, or a privileged command in `JOULEFRONT_NVIDIA_SMI`, such as `sudo -n nvidia-smi`.

A value is rounded to the device's nearest step. It has no effect if it is more than 3% outside the
range, or reads back more than 100 MHz (CPU), 30 MHz (GPU) or 1 W from that step. A launch fails if
it exceeds its cap by over 10%, after allowing for the cap's averaging time. Clocks are checked only
before the launch, so heat can still lower them during it.

With the driver `acpi-cpufreq`, turbo is switched off for the top clock. That clock is refused if
the switch would affect CPUs outside the job.

Only one process on a node can hold a knob. The original settings are saved in
`~/.cache/joulefront/knobs/`, or under `$JOULEFRONT_CACHE`. After `kill -9`, your next `run`,
`measure` or `doctor` on that node restores them. A setting that the site changes meanwhile stays.

If the original setting cannot be known, the knob is left alone and its values are dropped, until
you ask for `remeasure`. NVIDIA's clock locks cannot be read, and GeForce and workstation cards
always look locked. If your site locks no clocks, export `JOULEFRONT_GPUS_UNLOCKED=1`.

Two side effects cannot be undone:

- After `cpu_cap_w`, the processor may go below a requested clock to hold its power limit, until the
  next boot.
- `gpu_mhz` removes a site's lock that it cannot see. That is a lower lock set during the launch,
  or one that the card's application clock hides.
"""

import math
import os
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from importlib import import_module
from inspect import getmembers, isclass
from pathlib import Path
from pkgutil import iter_modules

from joulefront.energy.knobs import originals
from joulefront.energy.knobs.base import FAULTS, Applied, Knob, KnobStatus, Refused, Write
from joulefront.energy.knobs.signals import uninterrupted
from joulefront.energy.sensors.base import REAL_SYSFS, describe
from joulefront.energy.trace import Trace
from joulefront.errors import BadInput, JoulefrontError, suggestion

__all__ = ["KNOBS", "Applied", "Controls", "KnobStatus", "NotRestored", "commands", "recover"]


def _kinds() -> dict[str, type[Knob]]:
    """Find each knob's class in the module of its name. Clocks come before power caps."""
    names = [module.name for module in iter_modules([str(Path(__file__).parent)])]
    kinds = [
        kind
        for name in names
        for _, kind in getmembers(import_module(f"{__package__}.{name}"), isclass)
        if issubclass(kind, Knob) and getattr(kind, "name", None) == name
    ]
    return {kind.name: kind for kind in sorted(kinds, key=lambda kind: kind.unit == "W")}


KNOBS = _kinds()  # in the order of turning


class NotRestored(JoulefrontError):
    """A setting stays changed, so whatever is measured next would be wrong."""


def _kind(name: str) -> type[Knob]:
    if name not in KNOBS:
        raise BadInput(f"there is no knob '{name}'; {suggestion(name, KNOBS)}")
    return KNOBS[name]


def _in_order(settings: Mapping[str, float]) -> list[tuple[str, float]]:
    for name, value in settings.items():
        unit = _kind(name).unit
        if not 0 < value < math.inf:
            raise BadInput(f"{name} must be above 0 {unit}, not {value:g}")
    return [(name, settings[name]) for name in KNOBS if name in settings]


def _may_be_ours(knob: Knob, change: Write) -> bool:
    try:
        return knob.is_ours(change)
    except FAULTS:
        return True


def _undo(knob: Knob, changes: list[Write], was_held: bool = True) -> None:
    """Restore the original settings, and only then delete the saved copy of them.

    While a setting was held, the site may have made one of its own. That one stays.
    """
    if was_held:
        changes = [change for change in changes if _may_be_ours(knob, change)]
    if faults := knob.restore(changes):
        raise Refused(faults[0] + (f" (and {len(faults) - 1} more)" if faults[1:] else ""))
    originals.path_for(knob).unlink(missing_ok=True)


def _undo_leftover(knob: Knob) -> bool:
    """Undo what a dead process left changed, and say if there was any. Hold the knob's lock."""
    path = originals.path_for(knob)
    if not path.exists():
        return False
    if path.stat().st_uid != os.geteuid():  # root must not write where a user's file tells it to
        raise Refused(f"it was user {path.stat().st_uid}'s; run `joulefront doctor` as that user")
    _undo(knob, originals.load(path)[2])
    return True


class _Turned:
    """The knobs that one launch holds, and what it has written to them."""

    def __init__(self) -> None:
        self._locks = ExitStack()
        self._locked: set[Path] = set()
        self._written: dict[Knob, list[Write]] = {}

    def turn(self, knob: Knob, asked: float) -> Applied:
        try:
            self._take(knob)
            changes = knob.plan(asked)
            originals.save(knob, changes)
            written = self._written[knob] = []
            for change in changes:
                written.append(change)
                knob.write(change.target, change.after)
            return knob.judge(asked, changes)
        except FAULTS as error:
            if knob in self._written:
                self._restore([knob], was_held=False)
            return Applied(asked, None, False, describe(error))

    def _take(self, knob: Knob) -> None:
        folder = knob.lock_folder
        if folder not in self._locked and folder.exists():  # else `plan` says what is absent
            self._locks.enter_context(originals.locked(folder))
            self._locked.add(folder)
        try:
            _undo_leftover(knob)
        except FAULTS as error:
            raise Refused(f"an earlier run left it changed: {describe(error)}") from None

    def _restore(self, knobs: list[Knob], was_held: bool = True) -> None:
        failures = []
        for knob in knobs:
            try:
                _undo(knob, self._written.pop(knob), was_held)
            except FAULTS as error:
                failures.append(f"{knob.name} could not be restored: {describe(error)}")
        if failures:
            raise NotRestored(f"{'; '.join(failures)}. `joulefront doctor` will try again")

    def release(self) -> None:
        with uninterrupted(), self._locks:
            self._restore(list(reversed(self._written)))


class Controls:
    """The knobs of this node. Only `applied` changes anything."""

    def __init__(self, sysfs: Path = REAL_SYSFS) -> None:
        self._knobs = {name: kind(sysfs.resolve()) for name, kind in KNOBS.items()}

    def status(self, name: str) -> KnobStatus:
        return self._knobs[_kind(name).name].status()

    def checked(self, found: Mapping[str, Applied], trace: Trace) -> dict[str, Applied]:
        """What `applied` found, less the settings that a launch's readings contradict."""
        verdicts = dict(found)
        for name, one in found.items():
            if one.actual and (reason := self._knobs[name].contradiction(one.actual, trace)):
                verdicts[name] = Applied(one.asked, None, False, reason)
        return verdicts

    @contextmanager
    def applied(self, settings: Mapping[str, float]) -> Iterator[dict[str, Applied]]:
        """Hold the settings for the block. One that has no effect is undone before the block.

        Raises `NotRestored` if an original setting cannot be put back.
        """
        wanted = _in_order(settings)
        turned = _Turned()
        try:
            try:
                with uninterrupted():
                    found = {name: turned.turn(self._knobs[name], value) for name, value in wanted}
                yield found
            finally:
                turned.release()
        except BaseException:
            turned.release()  # a signal may have struck before the first call could hold it off
            raise


def _recover(path: Path) -> str:
    name, sysfs, _ = originals.load(path)
    knob = _kind(name)(sysfs)
    if not sysfs.exists():
        path.unlink(missing_ok=True)
        return f"A killed run left {name} changed under {sysfs}, which no longer exists."
    with uninterrupted(), originals.locked(knob.lock_folder):
        if not _undo_leftover(knob):
            return ""
    where = "" if sysfs == REAL_SYSFS else f" under {sysfs}"
    return f"Restored {name}{where}, which an earlier run had left changed."


def recover() -> list[str]:
    """Restore what dead processes left changed since this boot. Returns a sentence for each."""
    sentences = []
    for path in originals.saved():
        try:
            sentences.append(_recover(path))
        except originals.Busy:
            continue
        except FAULTS as error:
            if path.exists():  # else its owner has just finished
                sentences.append(
                    f"Could not restore what an earlier run left changed: {describe(error)}."
                    f" The original settings are kept in {path} for the next try."
                )
    return list(filter(None, sentences))


def commands(settings: Mapping[str, float]) -> list[str]:
    """Shell lines that make the same settings by hand. Nothing undoes them."""
    return [line for name, value in _in_order(settings) for line in KNOBS[name].commands(value)]
