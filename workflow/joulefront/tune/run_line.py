"""A user's command and staging as the `run` and `before` of a study. Their text stays text."""

import difflib
import re
import shlex
from collections.abc import Iterable, Mapping

from joulefront.cases.expansion import template
from joulefront.inputs.shell_words import pieces
from joulefront.tune.job import UserJob

_IN_BRACES = re.compile(r"(?<!\$)\{[A-Za-z_]\w*\}")
_TOKEN = re.compile(r"\$?\{\w+\}|\w+|\W")


def literal(text: str) -> str:
    """The template that is filled to exactly this text."""
    return _IN_BRACES.sub(r"{\g<0>}", text)


def with_counts(text: str, marked: str) -> str:
    """The template for `marked`, which is `text` with `{ranks}` and the like for some counts."""
    if not _IN_BRACES.search(text):
        return marked
    old, new = _TOKEN.findall(text), _TOKEN.findall(marked)
    blocks = difflib.SequenceMatcher(None, old, new, autojunk=False).get_opcodes()
    parts = ((kind, "".join(new[start:end])) for kind, _, _, start, end in blocks)
    return "".join(literal(part) if kind == "equal" else part for kind, part in parts)


def _split(text: str) -> list[str]:
    """The words of a command as they are written, with their quotes and expansions."""
    words, depth = [""], 0
    for piece in pieces(text):
        depth += (piece.text in ("$(", "(")) if piece.kind in ("syntax", "bracket") else 0
        depth -= piece.kind == "bracket" and piece.text == ")"
        if piece.kind == "space" and not depth:
            words.append("")
        elif piece.kind != "continuation":
            words[-1] += text[piece.start : piece.end]
    return list(filter(None, words))


class RunLine:
    """The program's words. Indexes count its arguments, after the expansion of variables."""

    def __init__(self, job: UserJob) -> None:
        self.job, launch = job, job.launch
        self.prefix: list[str] = []
        self.suffix: list[str] = []
        self._changes: dict[int, str] = {}  # templates by written word; an empty one drops it
        self._only_while_tuning: dict[int, str] = {}
        self._words = _split(with_counts(launch.program, launch.program_template))
        self._before = with_counts(job.before, job.script.before_template) if job.script else ""

    def keep_counts(self) -> None:
        """Leave the counts in the command and in the staging as the user wrote them."""
        self._words = _split(literal(self.job.launch.program))
        self._before = literal(self.job.before)

    def keep_threads(self) -> None:
        count = str(self.job.launch.layout.threads or 1)
        factor = re.compile(r"(?<![{$])\{threads\}")
        self._words = [factor.sub(count, word) for word in self._words]
        self._before = factor.sub(count, self._before)

    def _written(self, index: int) -> int | None:
        """The written word that gives this argument and no other, if that can be told."""
        words, arguments = self._words, self.job.launch.words
        many = [n for n, word in enumerate(words) if "$" in word and not word.startswith("$((")]
        if len(words) == len(arguments) or not many or index < many[0]:
            return index if index < len(words) else None
        from_end = len(words) - (len(arguments) - index)
        return from_end if many[-1] < from_end < len(words) else None

    def can_replace(self, indexes: Iterable[int]) -> bool:
        return all(self._written(index) is not None for index in indexes)

    def replace(self, index: int, text: str, for_good: bool = True) -> None:
        written = self._written(index)
        assert written is not None
        (self._changes if for_good else self._only_while_tuning)[written] = text

    def mark(self, factor: str) -> bool:
        """Let each `{factor}` that the user typed be filled. Returns whether there is one."""
        typed = f"{{{{{factor}}}}}"
        is_there = any(typed in word for word in self._words)
        self._words = [word.replace(typed, typed[1:-1]) for word in self._words]
        return is_there

    @property
    def is_reworded(self) -> bool:
        return bool(self.suffix)

    def _joined(self, changes: Mapping[int, str]) -> str:
        words = [changes.get(index, word) for index, word in enumerate(self._words)]
        return " ".join(filter(None, [*self.prefix, *words, *self.suffix]))

    @property
    def keeps_output_file(self) -> bool:
        """Output is taken from the launch itself, unless a pipe or a here-document feeds it."""
        launch = self.job.launch
        return bool(re.search(r"<<|< <\(", launch.command.removeprefix(launch.program)))

    def _rest(self) -> str:
        launch = self.job.launch
        if self.keeps_output_file:
            rest = launch.command_template.removeprefix(launch.program_template)
            return with_counts(launch.command.removeprefix(launch.program), rest)
        if not (name := launch.stdin):
            return ""
        is_late = self.job.script and re.search("[$`]", name)
        return " < " + literal(f'"{name}"' if is_late else shlex.quote(name))

    def keys(self) -> dict[str, object]:
        text, rest = self._joined(self._changes | self._only_while_tuning), self._rest()
        # Only a shell at the launch sees the variables and the files that `before` has made.
        is_late = any(
            piece.kind in ("variable", "syntax") or (not piece.quote and piece.text in "*?[~")
            for piece in pieces(text)
            if piece.text and piece.kind != "escaped"
        )
        has_list = self.job.script and re.search(r"\{[^}]*(,|\.\.)", text)
        keys: dict[str, object] = {"before": self._staging()} if self._staging() else {}
        return (
            keys | {"run": text + rest} | ({"shell": True} if rest or is_late or has_list else {})
        )

    def _staging(self) -> str:
        """With the variables that the script sets on the launch's own line."""
        launch, lines = self.job.launch, [self._before.rstrip("\n")]
        for name, text in launch.assignments.items() if self.job.script else ():
            is_count = name.endswith("_NUM_THREADS") and text == str(launch.layout.threads) != "1"
            if name != "OMP_NUM_THREADS":
                lines.append(f"export {name}={'{threads}' if is_count else literal(text)}")
        return "".join(f"{line}\n" for line in lines if line)

    def filled(self, factors: Mapping[str, object]) -> str:
        """The program's text for good, without what only keeps a launch short."""
        return template.fill_script(self._joined(self._changes), factors)
