"""A study and its site as YAML, with comments for the person who will edit them."""

import math
import re
from collections.abc import Iterator, Mapping
from typing import Any

import yaml

_COMMENTS = {
    "before": "Runs once before each launch, on one node, and is not timed.",
    "run": "The command, without its launcher. {name} is a factor, and {{name}} is plain text.",
    "shell": "The command is a line of bash.",
    "layout": "What is varied: ranks, threads, hybrid for both, or auto to ask the program.",
    "nodes": "The node counts to try.",
    "ranks": "MPI ranks in all.",
    "threads": "Threads for each rank.",
    "gpus": "GPUs for each rank.",
    "alternatives": "Further ways to do the same work. They are ranked too.",
    "oversubscribe": "Today's layout has more ranks and threads than a node has room for.",
    "current": "How it is run today. This is always measured, and savings are against it.",
    "steps": "The length of the full run. Short probes stand in for it.",
    "progress": "The lines that show how far a probe has come.",
    "search": "Try only the cases that could win. `exhaustive` tries all.",
    "metrics": "Figures to take from the output.",
    "rate": "The run lasts a fixed time, so cases are compared for each unit of work.",
    "paste": "How the real run differs from what is launched here.",
    "estimate": "The rough time of a run in seconds, for the cost that a dry run gives.",
    "deadline": "The longest that the run may take, in seconds or as in 8h.",
    "budget": "The node-hours that this study may use in all.",
    "launcher": "What starts the ranks. joulefront adds the counts and the binding.",
}
_FURTHER = "    # knobs: {cpu_mhz: [1500, 2000]}  # also try these clocks\n"


class _Dumper(yaml.SafeDumper):
    """Scripts are written line by line, and short lists on one line."""

    def represent_str(self, data: str) -> yaml.ScalarNode:
        has_odd_space = re.search(r"[^\S \n]", data)  # which only double quotes keep as it is
        style = '"' if has_odd_space else "|" if "\n" in data else None
        return self.represent_scalar("tag:yaml.org,2002:str", data, style)

    def ignore_aliases(self, data: Any) -> bool:
        return True


_Dumper.add_representer(str, _Dumper.represent_str)


def _entries(data: Mapping[str, Any], indent: str = "") -> Iterator[str]:
    for key, value in data.items():
        if key in _COMMENTS:
            yield f"{indent}# {_COMMENTS[key]}\n"
        is_nested = isinstance(value, dict | list)
        text = yaml.dump(
            {key: value},
            Dumper=_Dumper,
            default_flow_style=None if is_nested else False,
            sort_keys=False,
            width=math.inf,
            allow_unicode=True,
        )
        yield re.sub(r"(?m)^(?=.)", indent, text.removesuffix("...\n") if "|+" in text else text)


def _comment(lines: list[str]) -> str:
    return "".join(f"# {re.sub(r'[^ -~]', '?', line)}".rstrip() + "\n" for line in lines)


def config_text(config: Mapping[str, Any], heading: list[str]) -> str:
    parts = [_comment(heading), "programs:\n"]
    for name, program in config["programs"].items():
        parts += [f"  '{name}':\n" if not name.isalpha() else f"  {name}:\n"]
        parts += [*_entries(program, "    "), _FURTHER]
    return "".join([*parts, *_entries({k: v for k, v in config.items() if k != "programs"})])


def site_text(site: Mapping[str, Any]) -> str:
    heading = _comment(["Where and how this study's launches start. Every key is optional."])
    return "".join([heading, *_entries(site)])
