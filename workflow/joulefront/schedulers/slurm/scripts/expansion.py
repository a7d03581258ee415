"""What bash would make of a word, as far as that can be told without running anything."""

import operator
import os
import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from joulefront.schedulers.slurm.scripts.source import ScriptText, TextSpan
from joulefront.schedulers.slurm.scripts.syntax import SyntaxNode
from joulefront.schedulers.slurm.scripts.words import (
    Character,
    JobVariableUse,
    ShellWord,
    computed,
    joined,
    literal,
    unknown,
)

_ARITHMETIC: dict[str, Callable[[int, int], int]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": lambda a, b: int(a / b),
    "%": lambda a, b: a - b * int(a / b),
}
_COMPARISONS = {
    f"-{name}": getattr(operator, name) for name in ("eq", "ne", "lt", "le", "gt", "ge")
}
_PLAIN_EXPANSION = {"Type", "Pos", "End", "Dollar", "Rbrace", "Short", "Param", "Exp", "Index"}


@dataclass(frozen=True)
class ShellVariable:
    values: tuple[ShellWord, ...]  # several in an array, and none if it is known not to be set
    is_exported: bool = False
    is_layout: bool = False  # the scheduler sets it from the job's layout
    assignment: TextSpan | None = None  # of the value, where one assignment is sure to give it

    @property
    def value(self) -> ShellWord:
        return self.values[0] if self.values else ShellWord()


@dataclass
class ShellState:
    source: ScriptText
    variables: dict[str, ShellVariable]  # the value of any other is unknown
    arguments: tuple[ShellWord, ...] | None = ()
    modules: list[str] = field(default_factory=list)

    def copy(self) -> "ShellState":
        return replace(self, variables=dict(self.variables), modules=list(self.modules))

    def assign(
        self, name: str, *values: ShellWord, export: bool = False, at: TextSpan | None = None
    ) -> None:
        old = self.variables.get(name)
        is_exported = export or bool(old and old.is_exported)
        self.variables[name] = ShellVariable(values, is_exported, assignment=at)

    def forget(self, name: str) -> None:
        self.assign(name, unknown(f"${{{name}}}"))

    def merge(self, others: list["ShellState"]) -> None:
        """Become what is left after one of several ways through the script."""
        self.variables = dict(others[0].variables)
        self.modules = list(dict.fromkeys(name for other in others for name in other.modules))
        for name in {name for other in others for name in other.variables}:
            found = [other.variables.get(name) for other in others]
            if any(each != found[0] for each in found):
                is_exported = any(each and each.is_exported for each in found)
                self.variables[name] = ShellVariable((unknown(f"${{{name}}}"),), is_exported)

    def value(self, word: SyntaxNode) -> ShellWord:
        """A word that is not split, as on the right of an assignment."""
        parts = [each for part in word.each("Parts") for each in self._part(part, False)]
        return joined(parts).through(word.span)

    def fields(self, word: SyntaxNode) -> list[ShellWord]:
        """The arguments that a word of a command becomes. Patterns stay as they are."""
        fields: list[list[Character]] = []
        is_open = False
        for part in word.each("Parts"):
            splits = part.kind in ("ParamExp", "CmdSubst")
            for index, value in enumerate(self._part(part, False)):
                is_open = is_open and not index
                if not splits and not is_open:
                    fields.append([])
                    is_open = True
                for each in value.characters:
                    if splits and each.char.isspace():
                        is_open = False
                    elif is_open:
                        fields[-1].append(each)
                    else:
                        fields.append([each])
                        is_open = True
        words = [ShellWord(tuple(characters), word.span) for characters in fields]
        return [words[0].through(word.span)] if len(words) == 1 else words

    def _part(self, part: SyntaxNode, is_quoted: bool) -> list[ShellWord]:
        """The value of a part of a word. Only an array has more or fewer than one."""
        if part.kind == "Lit":
            return [self._literal(part.span, is_quoted)]
        if part.kind == "SglQuoted" and "Dollar" not in part:
            inside = range(part.start + 1, part.end - 1)
            return [ShellWord(tuple(literal(self.source.text[i], i, i + 1) for i in inside))]
        if part.kind == "DblQuoted":
            inner = [self._part(each, True) for each in part.each("Parts")]
            return inner[0] if len(inner) == 1 else [joined(v for each in inner for v in each)]
        values = None
        if part.kind == "ParamExp":
            values = self._parameter(part)
        elif part.kind == "ArithmExp" and "X" in part:
            values = [number] if (number := self.arithmetic(part["X"])).is_known else None
        elif part.kind == "CmdSubst":
            values = self._output(part)
        if values is None:
            values = [unknown(self.source[part.span], self._uses_within(part))]
        return [values[0].through(part.span)] if len(values) == 1 else values

    def _literal(self, span: TextSpan, is_quoted: bool) -> ShellWord:
        pattern = re.compile(r'\\[$`"\\\n]|.' if is_quoted else r"\\.|.", re.DOTALL)
        characters = tuple(
            literal(found[0][-1], *found.span())
            for found in pattern.finditer(self.source.text, *span)
            if found[0] != "\\\n"
        )
        if not is_quoted and re.match(r"~(/|$)", self.source[span]):
            home = joined(self._lookup("HOME", span)).through(TextSpan(span.start, span.start + 1))
            return ShellWord(home.characters + characters[1:])
        return ShellWord(characters)

    def _lookup(self, name: str, span: TextSpan) -> list[ShellWord]:
        use = frozenset([JobVariableUse(name, span)])
        if self.arguments is not None and name != "0":
            if name in ("@", "*"):
                return list(self.arguments)
            if name == "#":
                return [computed(str(len(self.arguments)))]
            if name.isdigit():
                return list(self.arguments[int(name) - 1 : int(name)])
        if (variable := self.variables.get(name)) is None:
            return [unknown(f"${{{name}}}")]
        if variable.is_layout and variable.values:
            value = variable.value
            return [computed(value.text, use) if value.is_known else unknown(value.shown, use)]
        return list(variable.values)

    def _parameter(self, part: SyntaxNode) -> list[ShellWord] | None:
        if set(part.fields) - _PLAIN_EXPANSION or "Param" not in part:
            return None
        name = part["Param"].text("Value")
        values = self._lookup(name, part.span)
        has_default = "Exp" in part and part["Exp"].text("Op").lstrip(":") in ("-", "=")
        if has_default and name.isidentifier() and name not in self.variables:
            # sbatch passes the user's environment on, and a default is for what that lacks.
            if name in os.environ or name.startswith("SLURM"):
                return None
            values = []
        index = self.source[part["Index"].span] if "Index" in part else "0"
        if name not in ("@", "*") and index not in ("@", "*"):
            if not index.isdigit() or (index != "0" and not joined(values).is_known):
                return None
            values = values[int(index) : int(index) + 1]
        elif "*" in (name, index):
            values = [joined(each for value in values for each in (computed(" "), value)).part(1)]
        if "Exp" in part:
            how = part["Exp"].text("Op")
            if how.lstrip(":") not in ("-", "=", "?", "+") or not joined(values).is_known:
                return None
            is_set = bool(joined(values).text if ":" in how else values)
            if "+" in how and not is_set:
                return [ShellWord()]
            if "+" in how or (not is_set and "?" not in how):
                values = [self.value(part["Exp"]["Word"]) if "Word" in part["Exp"] else ShellWord()]
                if "=" in how:
                    self.assign(name, *values)
        if not values and name.isdigit():
            return [unknown(f"${name}", frozenset([JobVariableUse(name, part.span)]))]
        return values if values or "@" in (name, index) else [ShellWord()]

    def _output(self, part: SyntaxNode) -> list[ShellWord] | None:
        """`$(pwd)`, `$(expr 2 + 3)`, and `$(which mpirun)`, for which the name will do."""
        inside = self.source[part.span].strip("$()` ")
        if inside == "pwd":
            return self._lookup("PWD", part.span)
        statements = part.each("Stmts")
        if inside.startswith("expr ") and len(statements) == 1:
            words = [self.value(word) for word in statements[0]["Cmd"].each("Args")[1:]]
            if len(words) == 3 and words[1].text in _ARITHMETIC:
                a, how, b = words
                if a.number and b.number:
                    return [
                        computed(str(_ARITHMETIC[how.text](a.number, b.number)), a.uses | b.uses)
                    ]
        found = re.fullmatch(r"(?:which|command -v|type -p) +(srun|mpirun|mpiexec)", inside)
        return [computed(found[1])] if found else None

    def _uses_within(self, node: SyntaxNode) -> frozenset[JobVariableUse]:
        names = (
            (each["Param"].text("Value"), each.span)
            for each in node.descendants()
            if "Param" in each
        )
        uses: set[JobVariableUse] = set()
        for name, span in names:
            values = self._lookup(name, span)
            uses |= joined(values).uses
            if not values and name.isdigit():
                uses.add(JobVariableUse(name, span))
        return frozenset(uses)

    def arithmetic(self, node: SyntaxNode) -> ShellWord:
        """The value of an arithmetic expression, whose assignments are made."""
        how = node.text("Op")
        if node.kind == "ParenArithm":
            return self.arithmetic(node["X"])
        if node.kind == "Word":
            value = self.value(node)
            if value.text.isidentifier():
                return joined(self._lookup(value.text, node.span)).through(node.span)
            if found := re.match(r"(\w+) *[-+*/]?=", value.text):  # as in `let "n = 2 * m"`
                self.forget(found[1])
            return value
        if node.kind == "BinaryArithm" and how == "=":
            value = self.arithmetic(node["Y"]).through(node["Y"].span)
            self.assign(self.source[node["X"].span], value, at=node["Y"].span)
            return value
        if node.kind == "BinaryArithm" and how in _ARITHMETIC:
            a, b = self.arithmetic(node["X"]), self.arithmetic(node["Y"])
            if a.number is None or b.number is None or (how in "/%" and not b.number):
                return unknown(f"$(({self.source[node.span]}))", a.uses | b.uses)
            return computed(str(_ARITHMETIC[how](a.number, b.number)), a.uses | b.uses)
        if re.fullmatch(r"\+\+|--|[-+*/%]=", how):
            self.forget(self.source[node["X"].span])
        return unknown(f"$(({self.source[node.span]}))", self._uses_within(node))

    def outcome(self, statement: SyntaxNode) -> bool | None:
        """Whether a simple test such as `[ -n "$N" ]` succeeds. None if that cannot be told."""
        if "Cmd" not in statement or "Negated" in statement:
            return None
        command = statement["Cmd"]
        if command.kind == "TestClause":
            test = command["X"]
            operands = [test[side] for side in "XY" if side in test]
            if not operands or any(each.kind != "Word" for each in operands):
                return None
            words = [self.value(each) for each in operands]
            words.insert(len(words) - 1, computed(test.text("Op")))
        elif command.kind == "CallExpr":
            words = [each for word in command.each("Args") for each in self.fields(word)]
            if not words or words[0].text not in ("[", "test"):
                return None
            words = words[1:-1] if words[0].text == "[" else words[1:]
        else:
            return None
        # An argument that was not given is empty.
        texts = ["" if re.fullmatch(r"\$\d", word.shown) else word.text for word in words]
        if any(re.search(r"[\0*?\[]", text) for text in texts):
            return None
        match texts:
            case ["-n" | "-z" as how, text]:
                return bool(text) == (how == "-n")
            case [a, "=" | "==" | "!=" as how, b]:
                return (a == b) == (how != "!=")
            case [a, how, b] if how in _COMPARISONS and a.isdecimal() and b.isdecimal():
                return bool(_COMPARISONS[how](int(a), int(b)))
        return None
