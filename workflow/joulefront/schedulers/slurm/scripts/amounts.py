"""Slurm's ways to write a time, an amount of memory and a number of GPUs."""

import math
import re
from typing import NamedTuple

from joulefront.schedulers.slurm.scripts.options import ParsedOption
from joulefront.schedulers.slurm.scripts.source import ScriptText
from joulefront.schedulers.slurm.scripts.words import ShellWord, computed

_MB = {"K": 2**-10, "": 1, "M": 1, "G": 2**10, "T": 2**20}


def seconds(option: ParsedOption, source: ScriptText) -> int | None:
    """A time limit, or None for no limit."""
    text = option.value.text
    if text.lower() in ("infinite", "unlimited", "-1"):
        return None
    if not (found := re.fullmatch(r"(?:([0-9]+)-)?([0-9]+(?::[0-9]+){0,2})", text)):
        cause = f"`{option.shown}` is not a time, such as 30, 2:30:00 or 1-12"
        raise source.refusal(option.start, cause)
    parts = [int(part) for part in found[2].split(":")]
    units = (3600, 60, 1) if found[1] or len(parts) == 3 else (60, 1)
    within_day = sum(part * unit for part, unit in zip(parts, units, strict=False))
    return int(found[1] or 0) * 86400 + within_day or None


def spelled_time(wall_s: float, like: str = "00:00:00") -> str:
    """A time limit in whole minutes, rounded up, in the form of another."""
    minutes = max(1, math.ceil(wall_s / 60))
    if like.isdigit():
        return str(minutes)
    hours, minutes = divmod(minutes, 60)
    if re.match(r"\d+-", like):
        return f"{hours // 24}-{hours % 24:02}:{minutes:02}" + ":00" * (like.count(":") == 2)
    if like.count(":") == 1 and not hours:
        return f"{minutes:02}:00"
    return f"{hours:0{1 if re.match('.:', like) else 2}}:{minutes:02}:00"


def megabytes(option: ParsedOption, source: ScriptText) -> int:
    if not (found := re.fullmatch(r"([0-9]+)([KMGT]?)B?", option.value.text.upper())):
        cause = f"`{option.shown}` is not an amount of memory, such as 4000M or 16G"
        raise source.refusal(option.start, cause)
    return math.ceil(int(found[1]) * _MB[found[2]])


def spelled_memory(mb: int, like: str) -> str:
    if like.isdigit():
        return str(mb)
    return f"{mb // 1024}G" if mb % 1024 == 0 and "G" in like.upper() else f"{mb}M"


class GpuRequest(NamedTuple):
    type: str | None
    amount: ShellWord  # it has no place in the script if it is left out, as in `--gres=gpu`
    entry: ShellWord


def gpu_request(option: ParsedOption, source: ScriptText) -> GpuRequest | None:
    """The GPUs in `--gres=gpu:a100:2,nvme:10` or `--gpus=a100:2`."""
    value = option.value
    is_list = option.name in ("gres", "tres-per-task")
    prefix = r"(?:gres[/:])?gpu(?:[:=]|(?=,|$))" if is_list else ""
    found = list(re.finditer(rf"(?:^|(?<=,)){prefix}([^,]*)", value.text))
    if len(found) > 1:
        raise source.refusal(option.start, f"`{option.shown}` asks for several kinds of GPU")
    if not found:
        return None
    entry = value.part(*found[0].span())
    if count := re.search(r"(?:^|[:=])([0-9]+|\0)$", found[0][1]):
        kind = found[0][1][: count.start()]
        return GpuRequest(kind or None, entry.part(-len(count[1])), entry)
    if not is_list:
        raise source.refusal(option.start, f"`{option.shown}` gives no number of GPUs")
    return GpuRequest(found[0][1] or None, computed("1"), entry)
