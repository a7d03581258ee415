"""CP2K."""

import re
from collections.abc import Iterator
from itertools import pairwise

from joulefront.tune.codes.base import ProgramCall, RunFacts, whole_number
from joulefront.tune.input_files import UNKNOWN, InputFiles, NotSure

EXECUTABLE = re.compile(r"cp2k(\.[ps](smp|opt|dbg))?")
_DEEPEST = 16


def read(call: ProgramCall) -> RunFacts:
    facts = RunFacts("cp2k", "CP2K")
    if version := re.search(r"\.([ps])(smp|opt|dbg)$", call.words[call.start]):
        facts.uses_mpi = version[1] == "p"
        facts.uses_threads = facts.takes_idle_cores = version[2] != "opt"
    pairs = list(pairwise(call.words[call.start :]))
    plain = (word for before, word in pairs if not word.startswith("-") and before[:1] != "-")
    given = (word.partition("=") for before, word in pairs if before in ("-E", "--set"))
    try:
        if not (name := call.value_of("-i", "--input-file") or next(plain, None)):
            raise NotSure("the command names no input")
        variables = {key.upper(): value for key, _, value in given}
        facts.steps = _steps(_keywords(_lines(call.files, name, variables)), name)
        facts.steps_source = f"STEPS of &MD in {name}"
    except NotSure as doubt:
        facts.steps_source = str(doubt)
    return facts


def _steps(keywords: dict[str, str], name: str) -> int:
    kind = keywords.get("GLOBAL/RUN_TYPE", "ENERGY_FORCE").upper()
    if kind not in ("MD", "MOLECULAR_DYNAMICS"):
        raise NotSure(f"{name} is no MD run, so it has no fixed number of steps")
    for key in ("GLOBAL/WALLTIME", "GLOBAL/WALLTI", "MOTION/MD/MAX_STEPS"):
        if key in keywords:
            raise NotSure(f"{key.rpartition('/')[2]} in {name} may end the run early")
    if not (steps := whole_number(keywords.get("MOTION/MD/STEPS", ""), "STEPS of &MD")):
        raise NotSure(f"{name} has no steps")
    return steps


def _keywords(lines: Iterator[list[str]]) -> dict[str, str]:
    """The first value of each keyword, by its path."""
    sections: list[str] = []
    found = {}
    for first, *values in lines:
        if first.upper() == "&END":
            del sections[-1:]
        elif first.startswith("&"):
            sections.append(first[1:].upper())
        elif values:
            found["/".join([*sections, first.upper()])] = values[0]
    return found


def _lines(
    files: InputFiles, name: str, variables: dict[str, str], depth: int = 0
) -> Iterator[list[str]]:
    """The words of each line that the preprocessor leaves."""
    if depth > _DEEPEST:
        raise NotSure(f"{name} includes itself")

    def value(found: re.Match[str]) -> str:
        return variables.get((found[1] or found[3]).upper(), found[2] or UNKNOWN)

    is_skipping = False
    for line in files.text(name).split("\n"):
        line = re.sub(r"\$\{(\w+)(?:-([^}]*))?\}|\$(\w+)", value, re.sub(r"[#!].*", "", line))
        if not (words := line.split()):
            continue
        directive, rest = words[0].upper(), " ".join(words[1:])
        if directive == "@ENDIF":
            is_skipping = False
        elif is_skipping:
            continue
        elif directive == "@IF":
            is_skipping = not _holds(rest.strip("() "), name)
        elif directive == "@SET" and rest:
            variables[words[1].upper()] = " ".join(words[2:])
        elif directive == "@INCLUDE":
            yield from _lines(files, rest.strip("'\""), variables, depth + 1)
        else:
            yield words


def _holds(condition: str, name: str) -> bool:
    if UNKNOWN in condition:
        raise NotSure(f"an @IF of {name} has a variable that is not set")
    if sides := re.fullmatch(r"(.*?)\s*([=/])=\s*(.*)", condition):
        return (sides[1] == sides[3]) == (sides[2] == "=")
    return condition not in ("", "0")
