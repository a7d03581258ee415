"""Whether more cores do more work in all: POP's computation scaling."""

from collections.abc import Iterator
from statistics import median

from joulefront.diagnosis.efficiency import efficiencies
from joulefront.diagnosis.findings import OK, Advice, Check, fault
from joulefront.diagnosis.profiled_case import ProfiledCase

_ACCEPTABLE = 0.8  # POP's limit, kept for what compares two layouts and so has twice the noise


def checks(subject: ProfiledCase) -> Iterator[Check]:
    """Check computation scaling. It is asked for only if the core's checks found no fault."""
    reference = subject.reference
    found = [efficiencies(subject, run).get("computation_scaling") for run in subject.runs]
    if not reference or None in found:
        return
    scalings = dict(zip(subject.runs, filter(None, found), strict=True))
    text = (
        f"Its cores work {1 / median(scalings.values()):.2f} times as long in all as with "
        f"{reference.case.layout}{', for each share of the work' * bool(subject.case.weak_series)}."
    )
    gain = subject.gain(
        lambda run: run.useful_s / run.cores * (1 - scalings[run]) * (scalings[run] < _ACCEPTABLE),
        own_fault=True,
    )
    uses_smt = subject.case.layout.cpus_per_node > len(subject.typical.profile.nodes[0].cores)
    if uses_smt or not gain:
        smt = " Hardware threads share their cores." if uses_smt else ""
        yield Check("computation scaling", OK, text + smt)
        return
    title = "A serial section that every core repeats, or cores that slow each other"
    action = (
        "Look for work that each rank does in full, such as set-up and halos, and for locks. If "
        "there is none, the cores compete for cache, memory or clock: use fewer."
    )
    yield fault("computation scaling", text, Advice("growing_work", title, action, gain))
