"""How a run is kept short while it is tuned: stopped early, given fewer steps, or left whole."""

import math
import re
from dataclasses import dataclass, field
from typing import Any

from joulefront.errors import BadInput
from joulefront.tune.codes.base import RunFacts
from joulefront.tune.job import UserJob
from joulefront.tune.options import TuneOptions
from joulefront.tune.run_line import RunLine
from joulefront.units import SECONDS, format_duration

TRIAL_S = 30  # a program that ends within this is tuned by whole launches
_SHORT_LIMIT_S = 600  # and so is a script that asks for no more than this
_SHARE, _LEAST_H, _MOST_H = 0.0025, 0.01, 0.04  # of a run that stops by the clock

_HOW_TO_STOP = (
    "--progress with a pattern for a line that it prints again and again, such as "
    r"--progress 'step (?P<step>\d+)'"
)
_WHOLE = "If a whole run is short enough to be repeated some 20 times, give --whole instead"


class Question(BadInput):
    """Only the user can say how long the run is, or how it shows its progress."""


@dataclass
class Length:
    method: str  # probes, fewer_steps, rate or whole
    text: str
    keys: dict[str, Any] = field(default_factory=dict)
    doubt: str = ""  # the question to ask unless one launch shows that the run is short
    cut_to_h: float | None = None  # for a run that stops by the clock, if its launches are shorter


def length(job: UserJob, facts: RunFacts, options: TuneOptions, line: RunLine) -> Length:
    """It also puts `{steps}` into `line`, where the command holds the length."""
    if options.whole:
        return _whole("not needed, since --whole launches the whole run each time")
    if facts.stops_after_s and not options.steps and line.can_replace([facts.time_word or 0]):
        return _by_the_clock(facts, options, line)
    steps = options.steps or facts.steps
    pattern = options.progress.pattern if options.progress else facts.code
    if not steps:
        return _unknown(job, facts, options, _steps_question(facts, bool(pattern)))
    text = f"{steps:,} steps, from {'--steps' if options.steps else facts.steps_source}"
    keys: dict[str, Any] = {"steps": steps}
    if job.time_limit_s:
        keys["estimate"] = round(job.time_limit_s)
    is_marked = bool(options.steps and not job.script and line.mark("steps"))
    if options.progress or (pattern and not (facts.lacks_progress or is_marked)):
        keys["progress"] = _progress(pattern, facts, options, line)
        return Length("probes", f"{text}; probes are stopped early", keys)
    if is_marked or _find_steps(job, steps, line):
        return Length("fewer_steps", f"{text}; probes ask for fewer", keys)
    if facts.lacks_progress:
        question = f"a probe could not be stopped early: {facts.lacks_progress}"
        return _unknown(job, facts, options, question)
    where = "" if job.script else ", or write {steps} where the command takes that number"
    raise Question(
        f"{job.place}: --steps is not enough, since nothing tells how far a launch has come. "
        f"Give {_HOW_TO_STOP}{where}"
    )


def _whole(text: str, doubt: str = "") -> Length:
    return Length("whole", text, {"search": "guided"}, doubt)


def _steps_question(facts: RunFacts, has_progress: bool) -> str:
    if facts.code:
        return (
            f"the length of this {facts.title} run is not known: {facts.steps_source}. "
            "Give --steps N, the number of steps of the full run"
        )
    question = "the length of the run is not known. Give --steps N, the steps of the full run"
    return question if has_progress else f"{question}, and {_HOW_TO_STOP}"


def _unknown(job: UserJob, facts: RunFacts, options: TuneOptions, question: str) -> Length:
    question = f"{job.place}: " * bool(job.script) + f"{question}. {_WHOLE}"
    if options.progress or (facts.code and not facts.steps):
        raise Question(question)
    text = f"{facts.steps:,} steps, with too few progress lines" if facts.steps else "not known"
    if (job.time_limit_s or 0) > _SHORT_LIMIT_S and not facts.steps:
        raise Question(question)
    return _whole(f"{text}; if one launch ends within {TRIAL_S} s, all are whole", question)


def _progress(pattern: str, facts: RunFacts, options: TuneOptions, line: RunLine) -> object:
    file = options.progress_file or (facts.log if pattern == facts.code else None)
    if not file and line.keeps_output_file and (output := line.job.launch.stdout):
        file = re.sub(r"\$\{\w+\}", "*", output)
    return {"pattern": pattern, "file": file} if file else pattern


def _find_steps(job: UserJob, steps: int, line: RunLine) -> bool:
    """If a single argument is the number of steps, probes can ask for fewer there."""
    found = [
        (index, match[1])
        for index, word in enumerate(job.call.words)
        if index and (match := re.fullmatch(rf"([\w.-]+=|-[A-Za-z]|){steps}", word))
    ]
    if len(found) != 1 or not line.can_replace([found[0][0]]):
        return False
    line.replace(found[0][0], f"{found[0][1]}{{steps}}", for_good=False)
    return True


def _by_the_clock(facts: RunFacts, options: TuneOptions, line: RunLine) -> Length:
    assert facts.stops_after_s and facts.time_word
    (metric,) = facts.metrics
    rate: object = metric
    if options.deadline and facts.work:
        least = facts.work * SECONDS["d"] / options.deadline
        rate = {"metric": metric, "at_least": float(f"{least:.4g}")}
    elif options.deadline and options.deadline < facts.stops_after_s:
        raise Question(
            f"{line.job.place}: the run stops after {format_duration(facts.stops_after_s)} however "
            "fast it is. For a deadline, give --steps N, the steps that must be done by then"
        )
    hours = facts.stops_after_s / SECONDS["h"]
    short_h = min(max(math.ceil(100 * _SHARE * hours) / 100, _LEAST_H), _MOST_H)
    text = f"{format_duration(facts.stops_after_s)} by the clock, so {metric} is compared"
    keys = {"rate": rate, "search": "guided", "estimate": math.ceil(facts.stops_after_s)}
    if hours <= 2 * short_h:
        return Length("rate", text, keys)
    line.replace(facts.time_word, f"{short_h:g}", for_good=False)
    option, full = line.job.call.words[facts.time_word - 1 : facts.time_word + 1]
    replace = {f"{option} {short_h:g}": f"{option} {full}"}
    keys["paste"] = {"replace": replace, "time": math.ceil(facts.stops_after_s)}
    keys["estimate"] = round(short_h * SECONDS["h"])
    text += f", in launches of {format_duration(short_h * SECONDS['h'])}"
    return Length("rate", text, keys, cut_to_h=short_h)
