"""What its GPUs cost a program: cards that are shared, idle, throttled, or left waiting."""

from collections.abc import Iterator
from functools import partial
from statistics import fmean

from joulefront.diagnosis.findings import (
    GPUS,
    NOT_ASSESSED,
    OK,
    WARNING,
    Advice,
    Check,
    Gain,
    fault,
)
from joulefront.diagnosis.profiled_case import ProfiledCase
from joulefront.diagnosis.profiled_run import ProfiledRun
from joulefront.store.profile import CLOCK_SETTING, HEAT, POWER_BRAKE, POWER_CAP, GpuProfile
from joulefront.units import counted, format_duration

LEAST_SAMPLED_S = 1.0
_IDLE = 0.02  # a display, or starting CUDA, keeps a card this busy
_STARVED = 0.7  # a sound program leaves gaps too, between its kernels and while it copies
_CURES = {
    HEAT: "Tell the site to check its cooling, and leave the node out meanwhile. A lower "
    "`knobs.gpu_cap_w` or `knobs.gpu_mhz` may keep it cool at less cost.",
    POWER_BRAKE: "Tell the site to check the node's power supply, and leave it out meanwhile.",
    POWER_CAP: "Ask the site for the card's usual cap, or sweep `knobs.gpu_cap_w`: a low cap may "
    "save energy, but not if the rest of the node waits for the card.",
    CLOCK_SETTING: "Ask for a higher clock (with Slurm, `--gpu-freq`), or sweep `knobs.gpu_mhz`.",
}

_Placed = tuple[str, GpuProfile]  # a card, with its host


def _cards(run: ProfiledRun) -> list[_Placed]:
    return [(node.host, card) for node in run.profile.nodes for card in node.gpus]


def _name(host: str, card: GpuProfile) -> str:
    return f"{card.uuid[:12]} of {host}"


def _idle(run: ProfiledRun) -> list[_Placed]:
    return [(host, card) for host, card in _cards(run) if card.busy < _IDLE]


def _obstacle(subject: ProfiledCase) -> str:
    for run in subject.runs:
        for node in run.profile.nodes:
            if not node.gpus:
                return f"The cards of {node.host} were not sampled: {node.no_gpus}."
        if min(card.sampled_s for _, card in _cards(run)) < LEAST_SAMPLED_S:
            return "It runs too briefly for NVML's samples. Give it a larger input."
    return ""


def _taken_s(run: ProfiledRun) -> float:
    return max((card.others_busy or 0) * card.sampled_s for _, card in _cards(run))


def _other_work(subject: ProfiledCase) -> Check:
    host, card = max(_cards(subject.typical), key=lambda p: (p[1].others_busy or 0, p[1].others))
    if not card.others:
        return Check("other work on GPUs", OK, "No other program was seen on its cards.")
    text = f"{counted(card.others, 'other process')} had {_name(host, card)} open"
    if card.others_busy is None:
        return Check(
            "other work on GPUs", WARNING, f"{text}. NVML does not tell how much they use."
        )
    text += f", and kept it busy {card.others_busy:.0%} of the time."
    if not (gain := subject.gain(_taken_s)):
        return Check("other work on GPUs", subject.doubt(_taken_s), text)
    action = (
        "End that work (`nvidia-smi` lists it), or ask for a card of your own, and measure again: "
        "the card's energy includes theirs."
    )
    advice = Advice("gpu_shared", "Another program uses its GPU", action, gain)
    return fault("other work on GPUs", text, advice)


def _crowded(run: ProfiledRun) -> list[_Placed]:
    """Cards with several of its processes, beside an idle card of the same node."""
    spare = {host for host, _ in _idle(run)}
    hosts = [rank.seen.host for rank in run.ranks]
    return [
        (host, card)
        for host, card in _cards(run)
        if host in spare and hosts.count(host) > 1 and card.processes > 1 and card.busy >= _IDLE
    ]


def _queued_s(run: ProfiledRun) -> float:
    """What the worst card would save if its work were spread over the node's idle cards too."""

    def saved_s(host: str, card: GpuProfile) -> float:
        ways = min(card.processes, 1 + sum(at == host for at, _ in _idle(run)))
        return card.busy * card.sampled_s * (1 - 1 / ways)

    return max((saved_s(*placed) for placed in _crowded(run)), default=0.0)


def _use(subject: ProfiledCase) -> Check:
    run = subject.typical
    cards, idle = _cards(run), _idle(run)
    if not all(map(_idle, subject.runs)):
        least = min(card.busy for _, card in cards)
        text = (
            f"Of {counted(len(cards), 'card')}, the least busy ran kernels {least:.0%} of the time."
        )
        return Check("use of GPUs", WARNING if idle else OK, text)
    more = f" and {len(idle) - 1} more of its {len(cards)} cards" * (len(idle) > 1)
    text = f"{_name(*idle[0])}{more} ran kernels under {_IDLE:.0%} of the time."
    if gain := subject.gain(_queued_s):
        host, card = _crowded(run)[0]
        text = f"{card.processes} of its processes took turns on {_name(host, card)}. {text}"
        action = (
            "Give each rank its own card: remove what sets CUDA_VISIBLE_DEVICES, in `env` or a "
            "wrapper, and any option that names one device for all ranks."
        )
        advice = Advice("gpu_shared", "Its ranks share a GPU while another idles", action, gain)
        return fault("use of GPUs", text, advice)
    unused = Gain([len(_idle(each)) / len(_cards(each)) for each in subject.runs], GPUS)
    if len(idle) == len(cards):
        title = "It is given a GPU, and runs on the CPU"
        action = "Switch its GPU code on, in its build and its options, or use `gpus: 0`."
    else:
        title = "Some of its GPUs are idle"
        action = "Ask for fewer `gpus`, or run a rank for each card: most programs use one a rank."
    return fault("use of GPUs", text, Advice("gpu_idle", title, action, unused))


def _full_mhz(subject: ProfiledCase, card: GpuProfile) -> float:
    """The clock that the card would have had. Many never reach the top of their range."""
    return card.free_mhz or subject.case.knobs.get("gpu_mhz") or card.top_mhz or 0


def _losses(subject: ProfiledCase, run: ProfiledRun) -> list[tuple[float, str, _Placed]]:
    """The seconds that each cause took from each card, if its work goes with the clock.

    A card at its usual cap is working flat out, and what the case itself asks for is no fault.
    """
    knobs, losses = subject.case.knobs, []
    for host, card in _cards(run):
        is_cap_low = (card.cap_w or 0) < (card.usual_cap_w or 0) and "gpu_cap_w" not in knobs
        counts = {POWER_CAP: is_cap_low, CLOCK_SETTING: "gpu_mhz" not in knobs}
        for cause, slowing in card.slowings.items():
            if counts.get(cause, True) and 0 < slowing.mhz < (full := _full_mhz(subject, card)):
                losses.append((slowing.busy_s * (1 - slowing.mhz / full), cause, (host, card)))
    return losses


def _throttled_s(subject: ProfiledCase, run: ProfiledRun) -> float:
    losses = _losses(subject, run)
    return max(sum(s for s, _, at in losses if at[1] is card) for _, card in _cards(run))


def _clock(subject: ProfiledCase) -> Check:
    if not any(card.working_s for _, card in _cards(subject.typical)):
        return Check("GPU clock", NOT_ASSESSED, "No card worked long enough.")
    if not (losses := _losses(subject, subject.typical)):
        return Check("GPU clock", OK, "Neither heat nor a limit of the site's held it down.")
    _, cause, (host, card) = max(losses, key=lambda loss: loss[0])
    slowing, lost_s = card.slowings[cause], partial(_throttled_s, subject)
    text = (
        f"{_name(host, card)} ran at {slowing.mhz:.0f} MHz instead of "
        f"{_full_mhz(subject, card):.0f} for {format_duration(slowing.busy_s)}. NVML's reason: "
        f"{cause}"
    )
    text += f", of {card.cap_w:g} W instead of {card.usual_cap_w:g}." if cause == POWER_CAP else "."
    if gain := subject.gain(lost_s):
        advice = Advice("gpu_throttled", f"Its GPU is throttled by {cause}", _CURES[cause], gain)
        return fault("GPU clock", text, advice)
    return Check("GPU clock", subject.doubt(lost_s), text)


def system_checks(subject: ProfiledCase) -> Iterator[Check]:
    if not subject.case.layout.gpus:
        return
    if obstacle := _obstacle(subject):
        yield Check("GPUs", NOT_ASSESSED, obstacle)
        return
    yield (others := _other_work(subject))
    if not others.advice:  # else their work would pass for the program's
        yield _use(subject)
    yield _clock(subject)


def _busiest(run: ProfiledRun) -> _Placed | None:
    """If one card never waits, the host keeps up, and the others wait for that card."""
    at_work = (p for p in _cards(run) if p[1].working_s >= LEAST_SAMPLED_S and p[1].busy >= _IDLE)
    return max(at_work, key=lambda placed: placed[1].busy_at_work, default=None)


def _waiting_s(run: ProfiledRun, below: float = 1.0) -> float:
    if not (busiest := _busiest(run)) or busiest[1].busy_at_work >= below:
        return 0.0
    return busiest[1].working_s * (1 - busiest[1].busy_at_work)


def _cure_for_waiting(run: ProfiledRun) -> str:
    half_s = _waiting_s(run) / 2
    if fmean(rank.mpi_s for rank in run.ranks) > half_s:
        return (
            "Its ranks spend much of that time in MPI. Use a GPU-aware MPI, overlap messages with "
            "kernels, or use fewer cards, with more work on each."
        )
    if max(node.io_wait_s for node in run.profile.nodes) > half_s:
        return "The node waits for storage meanwhile. Write less often, or read ahead."
    return (
        "Move the host's part to the card and keep the data there, or give the host more "
        "`threads`. If the kernels are tiny, join them, use CUDA graphs, or run several "
        "programs on the card with MPS."
    )


def application_checks(subject: ProfiledCase) -> Iterator[Check]:
    if not subject.case.layout.gpus or _obstacle(subject):
        return
    run = subject.typical
    if _other_work(subject).advice or not (busiest := _busiest(run)):
        yield Check("GPU's waits", NOT_ASSESSED, "No card worked long enough for it alone.")
        return
    card = busiest[1]
    text = (
        f"From its first work to its last, {_name(*busiest)} ran kernels "
        f"{card.busy_at_work:.0%} of the time, and over the whole launch {card.busy:.0%}."
    )
    if gain := subject.gain(partial(_waiting_s, below=_STARVED)):
        title = "Its GPU is starved: it waits for the host"
        yield fault("GPU's waits", text, Advice("gpu_starved", title, _cure_for_waiting(run), gain))
    else:
        yield Check("GPU's waits", subject.doubt(_waiting_s), text)
