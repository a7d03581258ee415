"""The #SBATCH lines of a script, read by the rules of sbatch."""

import re
from dataclasses import dataclass

from joulefront.schedulers.slurm.scripts.options import ParsedOption, last, slurm_options
from joulefront.schedulers.slurm.scripts.source import ScriptText, TextEdit, TextSpan
from joulefront.schedulers.slurm.scripts.words import ShellWord, literal

_MARK = re.compile(r"#SBATCH|#SLURM(?=\s+-)")
_WORD = re.compile(r"""\s*((?:\\.|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|[^\s"'#\\])+)""")


@dataclass(frozen=True)
class Directives:
    source: ScriptText
    options: list[ParsedOption]
    end: int  # of the last directive, or else of the `#!` line
    ignored: list[int]  # the lines of directives that sbatch does not read

    def get(self, name: str) -> ParsedOption | None:
        return last(self.options, name)

    def text(self, name: str) -> str | None:
        return option.value.text if (option := self.get(name)) else None

    def addition(self, *arguments: str) -> TextEdit:
        lines = [f"#SBATCH {argument}" for argument in arguments]
        return TextEdit(
            self.end, self.end, "".join(f"\n{x}" if self.end else f"{x}\n" for x in lines)
        )

    def removal(self, name: str) -> list[TextEdit]:
        """The edits that take out an option, with its line if that holds no other."""
        edits = []
        for option in (each for each in self.options if each.name == name):
            line = self.source.line_span(option.start)
            if sum(line.start <= each.start < line.end for each in self.options) > 1:
                edits += option.removal(self.source)
            else:
                edits.append(TextEdit(max(line.start - 1, 0), line.end, ""))
        return edits


def _words(source: ScriptText, at: int, end: int) -> list[ShellWord]:
    words = []
    while found := _WORD.match(source.text, at, end):
        characters, quote = [], ""
        for each in re.compile(r"\\.|.").finditer(source.text, *found.span(1)):
            if each[0] == quote or (not quote and each[0] in "\"'"):
                quote = "" if quote else each[0]
            else:
                characters.append(literal(each[0][-1], *each.span()))
        words.append(ShellWord(tuple(characters)).through(TextSpan(*found.span(1))))
        at = found.end()
    if (rest := source.text[at:end].lstrip()).startswith(("'", '"')):
        raise source.refusal(at, f"the quote {rest[0]} in this directive is not closed")
    return words


def read_directives(source: ScriptText) -> Directives:
    words: list[ShellWord] = []
    end = source.line_span(0).end if source.text.startswith("#!") else 0
    ignored, is_header = [], True
    for line in re.finditer(r"^.+$", source.text, re.MULTILINE):
        if is_header and (mark := _MARK.match(line[0])):
            words += _words(source, line.start() + mark.end(), line.end())
            end = line.end()
        elif re.match(r"\s*#SBATCH\s+-", line[0]):
            ignored.append(source.line(line.start()))
        elif not re.match(r"\s*(#|$)", line[0]):
            is_header = False
    for word in words:
        if word.text.lower() in ("hetjob", "packjob", ":"):
            cause = "this is a heterogeneous job, whose parts have no one layout to vary"
            raise source.refusal(word.span.start, cause)
    options, rest = slurm_options("sbatch", words, source)
    if rest:
        cause = f"sbatch would refuse `{rest[0].text}`, which is neither an option nor a value"
        raise source.refusal(rest[0].span.start, cause)
    return Directives(source, options, end, ignored)
