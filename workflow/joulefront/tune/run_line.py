"""A user's command as the `run` of a study, with factors in place of some of its words."""

import re
import shlex
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from joulefront.cases.expansion import template
from joulefront.inputs.shell_words import pieces
from joulefront.tune.job import UserJob

_IN_BRACES = re.compile(r"(?<!\$)\{[A-Za-z_]\w*\}")


def literal(text: str) -> str:
    """The template that is filled to exactly this text."""
    return _IN_BRACES.sub(r"{\g<0>}", text)


@dataclass
class RunLine:
    job: UserJob
    prefix: list[str] = field(default_factory=list)
    suffix: list[str] = field(default_factory=list)
    # Templates by the index of the written word. An empty one leaves the word out.
    changes: dict[int, str] = field(default_factory=dict)
    only_while_tuning: dict[int, str] = field(default_factory=dict)

    def can_replace(self, indexes: Iterable[int]) -> bool:
        origins = self.job.origins
        return all(index < len(origins) and origins[index] is not None for index in indexes)

    def template_of(self, index: int) -> str:
        return literal(self.job.written[self.job.origins[index] or 0])

    def replace(self, index: int, text: str, for_good: bool = True) -> None:
        """`index` counts the program's arguments, after the expansion of variables."""
        origin = self.job.origins[index]
        assert origin is not None
        (self.changes if for_good else self.only_while_tuning)[origin] = text

    def keys(self) -> dict[str, object]:
        changes = self.changes | self.only_while_tuning
        words = [changes.get(n, literal(word)) for n, word in enumerate(self.job.written)]
        stdin = ["<", literal(self.job.stdin)] if self.job.stdin else []
        text = " ".join(filter(None, [*self.prefix, *words, *self.suffix, *stdin]))
        # Only a shell at the launch sees the variables and the files that `before` has made.
        is_late = self.job.is_script and any(
            piece.kind in ("variable", "syntax") or (not piece.quote and piece.text in "*?[~")
            for piece in pieces(text)
            if piece.text
        )
        has_braces = self.job.is_script and re.search(r"\{[^}]*(,|\.\.)", text)
        return {"run": text, **({"shell": True} if stdin or is_late or has_braces else {})}

    def for_script(self, factors: Mapping[str, object]) -> list[str] | None:
        """The words as the new script has them, or None if the written ones stay."""
        words = []
        for index, word in enumerate(self.job.written):
            follows_layout = re.search(r"\$\{?(OMP_NUM_THREADS|\w+_CPUS_PER_TASK)\b", word)
            if index in self.changes and not (follows_layout and self.changes[index]):
                word = template.fill(self.changes[index], factors)
            words.append(word)
        added = [shlex.quote(template.fill(word, factors)) for word in self.suffix]
        words = list(filter(None, [*self.prefix, *words, *added]))
        return None if words == list(self.job.written) else words
