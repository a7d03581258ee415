"""The system's settings, which hold for every program on it."""

import re
from collections.abc import Iterator, Mapping

from joulefront.diagnosis.findings import NOT_ASSESSED, OK, WARNING, Check

# With these drivers `powersave` follows the load. With the others it holds the lowest clock.
_SELF_GOVERNING = ("intel_pstate", "amd-pstate-epp", "amd_pstate_epp")


def holds_lowest_clock(settings: Mapping[str, str]) -> bool:
    driver = settings.get("clock_driver")
    return settings.get("governor") == "powersave" and driver not in _SELF_GOVERNING


def huge_page_mode(settings: Mapping[str, str]) -> str | None:
    chosen = re.search(r"\[(\w+)\]", settings.get("huge_pages", ""))
    return chosen and chosen[1]


def _governor(settings: Mapping[str, str]) -> Check:
    if not (governor := settings.get("governor")):
        return Check("governor", NOT_ASSESSED, "Linux shows no clock control here.")
    if holds_lowest_clock(settings):
        return Check("governor", WARNING, "`powersave` holds every core at its lowest clock.")
    if governor in ("userspace", "conservative"):
        return Check("governor", WARNING, f"`{governor}` may leave a busy core at a low clock.")
    return Check("governor", OK, f"`{governor}` gives a busy core its full clock.")


def _turbo(settings: Mapping[str, str]) -> Check:
    if not settings.keys() & {"boost", "no_turbo"}:
        return Check("turbo", NOT_ASSESSED, "Linux shows no switch for it here.")
    if settings.get("boost") == "0" or settings.get("no_turbo") == "1":
        return Check("turbo", WARNING, "It is off: runs are slower, steadier and often thriftier.")
    return Check("turbo", OK, "It is on, so the clock falls as more cores work.")


def _smt(node: Mapping[str, int]) -> Check:
    if (per_core := node["hardware_threads"] // node["cores"]) == 1:
        return Check("SMT", OK, "Linux shows one hardware thread on each core.")
    text = f"Each core has {per_core} hardware threads. `layout: auto` tries them."
    return Check("SMT", OK, text)


def _huge_pages(settings: Mapping[str, str]) -> Check:
    status, text = {
        "always": (OK, "Every large array gets them."),
        "madvise": (OK, "A program gets them only if it asks."),
        "never": (WARNING, "They are off, which slows programs with large arrays."),
        None: (NOT_ASSESSED, "Linux shows no transparent huge pages here."),
    }.get(huge_page_mode(settings), (NOT_ASSESSED, "Their mode is not known to joulefront."))
    return Check("huge pages", status, text)


def checks(settings: Mapping[str, str], node: Mapping[str, int]) -> Iterator[Check]:
    yield from (_governor(settings), _turbo(settings), _smt(node), _huge_pages(settings))
