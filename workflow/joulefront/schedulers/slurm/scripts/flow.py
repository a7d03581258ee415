"""Follows a script from its top, and lists each command with the way that leads to it."""

import posixpath
import re
import shlex
from dataclasses import dataclass, replace

from joulefront.schedulers.slurm.scripts.expansion import ShellState, ShellVariable
from joulefront.schedulers.slurm.scripts.source import TextSpan
from joulefront.schedulers.slurm.scripts.syntax import SyntaxNode, head, here_documents
from joulefront.schedulers.slurm.scripts.words import ShellWord, computed, joined, unknown

Piece = str | TextSpan  # of a script that is put together: new text, or a part of the user's
_NOT_REACHED = "{ echo 'The script would not reach its launch.' >&2; exit 1; }"
_MOST_COMMANDS = 20_000


@dataclass(frozen=True)
class Route:
    """How the script gets to a command."""

    lead: tuple[Piece, ...] = ()  # bash that does what the script does on the way
    anchor: int = 0  # where a statement can be put in front of the command
    branches: tuple[tuple[int, int], ...] = ()  # each choice, by its position, and the way taken
    loop: int | None = None  # the position of the loop around it
    function: int | None = None  # the position of the call that it runs in
    in_background: bool = False
    feed: tuple[SyntaxNode, ...] = ()  # the commands that are piped into it
    pipe: tuple[SyntaxNode, ...] = ()  # the commands that it is piped into
    is_substituted: bool = False
    obstacle: str | None = None  # why it cannot be taken out of the script

    def then(self, *pieces: Piece) -> "Route":
        return replace(self, lead=(*self.lead, *pieces))

    def excludes(self, other: "Route") -> bool:
        """Whether the two are on different branches, so that only one of them runs."""
        ways = dict(self.branches)
        return any(ways.get(choice, way) != way for choice, way in other.branches)


@dataclass(frozen=True, eq=False)
class ShellCall:
    """A simple command, as the script would run it."""

    statement: SyntaxNode
    words: tuple[ShellWord, ...]
    assignments: dict[str, ShellWord]
    state: ShellState
    route: Route

    @property
    def start(self) -> int:
        return self.statement["Cmd"].start


def _code(first: SyntaxNode, last: SyntaxNode) -> list[Piece]:
    bodies = [piece for body in here_documents(last) for piece in (body, "\n")]
    return [TextSpan(first.start, head(last).end), "\n", *bodies]


def _guard(condition: list[SyntaxNode], succeeds: bool) -> list[Piece]:
    """Runs a condition, and stops unless it goes the way that leads to the launch."""
    start = "if {\n" if not succeeds else "if ! {\n"
    return [start, *_code(condition[0], condition[-1]), f"}}; then {_NOT_REACHED}; fi\n"]


def _stages(statement: SyntaxNode) -> list[SyntaxNode]:
    if "Cmd" in statement and statement["Cmd"].text("Op") in ("|", "|&"):
        return [*_stages(statement["Cmd"]["X"]), *_stages(statement["Cmd"]["Y"])]
    return [statement]


def calls_of(tree: SyntaxNode, state: ShellState) -> list[ShellCall]:
    walk = _Walk(state)
    walk.statements(tree.each("Stmts"), Route())
    return walk.calls


class _Walk:
    def __init__(self, state: ShellState) -> None:
        self.state = state
        self.calls: list[ShellCall] = []
        self.functions: dict[str, SyntaxNode] = {}
        self.has_ended = False  # by `exit` or `return`, on the way that is being followed
        self.has_returned = False

    def statements(self, statements: list[SyntaxNode], route: Route) -> None:
        for index, statement in enumerate(statements):
            if self.has_ended:
                return
            here = replace(route, anchor=statement.start)
            if index:
                here = here.then(TextSpan(statements[0].start, statement.start), "\n")
            self.statement(statement, here)

    def statement(self, statement: SyntaxNode, route: Route) -> None:
        if "Cmd" not in statement:
            return
        command = statement["Cmd"]
        if "Background" in statement:
            route = replace(route, in_background=True)
        if command.kind == "CallExpr":
            return self._call(statement, route)
        reads = any(each.text("Op").startswith("<") for each in statement.each("Redirs"))
        if command.kind != "WhileClause" and (reads or route.feed):
            route = replace(route, obstacle="it shares its input with the commands around it")
        if command.kind not in ("TimeClause", "BinaryCmd"):
            route = replace(route, feed=(), pipe=())
        match command.kind:
            case "BinaryCmd" if command.text("Op") in ("&&", "||"):
                self._list(command, route)
            case "BinaryCmd":
                stages = _stages(statement)
                for i, stage in enumerate(stages):
                    feed, pipe = tuple(stages[:i]), tuple(stages[i + 1 :])
                    self._apart([stage], replace(route, feed=feed, pipe=pipe), is_list=False)
            case "TimeClause" if "Stmt" in command:
                self.statement(command["Stmt"], route)
            case "Block":
                self.statements(command.each("Stmts"), route)
            case "Subshell":
                self._apart(command.each("Stmts"), route)
            case "IfClause":
                self._if(command, route)
            case "CaseClause":
                self._case(command, route)
            case "ForClause" | "WhileClause":
                self._loop(statement, route)
            case "FuncDecl":
                self.functions[command["Name"].text("Value")] = command["Body"]
            case "DeclClause":
                self._substitutions(command, route)
                self._declare(command)
            case "ArithmCmd" | "LetClause":
                for expression in [command["X"]] if "X" in command else command.each("Exprs"):
                    self.state.arithmetic(expression)

    def _apart(self, statements: list[SyntaxNode], route: Route, is_list: bool = True) -> None:
        """Follow a subshell, which leaves the state as it was."""
        state, self.state = self.state, self.state.copy()
        if is_list:
            self.statements(statements, route)
        else:
            self.statement(statements[0], route)
        self.state, self.has_ended = state, False

    def _either(self, ways: list[tuple[list[SyntaxNode], Route]], is_list: bool = True) -> None:
        """Follow each of several ways, of which the script takes one."""
        start, ends = self.state, []
        for statements, route in ways:
            self.state, self.has_ended = start.copy(), False
            if is_list or not statements:
                self.statements(statements, route)
            else:
                self.statement(statements[0], route)
            if not self.has_ended:
                ends.append(self.state)
        self.state, self.has_ended = start, not ends
        if ends:
            self.state.merge(ends)

    def _list(self, command: SyntaxNode, route: Route) -> None:
        first, needs_success = command["X"], command.text("Op") == "&&"
        outcome = self.state.outcome(first)
        self.statement(first, route)
        if self.has_ended or outcome == (not needs_success):
            return
        route = route.then(*_guard([first], needs_success))
        is_test = re.match(r"\[|test |\(\(|! |grep ", self.state.source[first.span])
        if outcome is not None or (needs_success and not is_test):  # commands are taken to succeed
            before = self.state.copy()
            self.statement(command["Y"], route)
            if self.has_ended and outcome is None:
                self.state, self.has_ended = before, False
        else:
            self._either([([command["Y"]], route), ([], route)], is_list=False)

    def _if(self, clause: SyntaxNode, route: Route) -> None:
        choice = clause.start
        ways: list[tuple[list[SyntaxNode], Route]] = []
        while True:
            condition = clause.each("Cond")
            outcome = self.state.outcome(condition[-1]) if condition else True
            self.statements(condition, route)
            taken = replace(route, branches=(*route.branches, (choice, len(ways))))
            if outcome is not False:
                guard = _guard(condition, True) if condition else []
                ways.append((clause.each("Then"), taken.then(*guard)))
            if outcome:
                break
            if "Else" not in clause:
                ways.append(([], route))
                break
            clause, route = clause["Else"], route.then(*_guard(condition, False))
        self._either(ways)

    def _case(self, clause: SyntaxNode, route: Route) -> None:
        ways: list[tuple[list[SyntaxNode], Route]] = [([], route)]
        guard: list[Piece] = ["case ", clause["Word"].span, " in\n"]
        if any(item.text("Op") in (";&", ";;&") for item in clause.each("Items")):
            route = replace(route, obstacle="its `case` falls through from one branch to the next")
        for item in clause.each("Items"):
            patterns = item.each("Patterns")
            guard.append(TextSpan(patterns[0].start, patterns[-1].end))
            taken = replace(route, branches=(*route.branches, (clause.start, len(ways))))
            rest = f") ;;\n*) {_NOT_REACHED} ;;\nesac\n"
            ways.append((item.each("Stmts"), taken.then(*guard, rest)))
            guard.append(f") {_NOT_REACHED} ;;\n")
        self._either(ways)

    def _loop(self, statement: SyntaxNode, route: Route) -> None:
        """Follow the first pass. What a pass changes is unknown after the loop."""
        loop, start = statement["Cmd"], self.state.copy()
        inside = replace(route, loop=loop.start)
        obstacle = "it is the condition of a loop"
        self.statements(loop.each("Cond"), replace(inside, obstacle=obstacle))
        if "Loop" in loop and loop["Loop"].kind == "WordIter":
            name, items = loop["Loop"]["Name"].text("Value"), loop["Loop"].each("Items")
            values = [value for item in items for value in self.state.fields(item)]
            if values and not re.search(r"[\0*?\[{]", values[0].text):
                self.state.assign(name, computed(values[0].text))
            else:
                self.state.forget(name)
        elif "Loop" in loop:
            for name in re.findall(r"(\w+) *=(?!=)", self.state.source[loop["Loop"].span]):
                self.state.forget(name)
        body = loop.each("Do")
        if route.feed:
            inside = replace(inside, obstacle="its loop reads from a pipe")
        header = TextSpan(loop.start, loop.position("DoPos"))
        redirections = _code(statement, statement)
        redirections[0] = TextSpan(loop.end, head(statement).end)
        self.statements(body, inside.then(header, "do break; done", *redirections))
        self.has_ended = False
        self.state.merge([self.state.copy(), start])

    def _substitutions(self, node: SyntaxNode, route: Route) -> None:
        for child in node.children():
            if child.kind in ("CmdSubst", "ProcSubst"):
                obstacle = "it is inside a command substitution, whose output the script uses"
                inside = replace(route, obstacle=obstacle, is_substituted=True, feed=(), pipe=())
                self._apart(child.each("Stmts"), inside)
            else:
                self._substitutions(child, route)

    def _assign(self, assignment: SyntaxNode, export: bool = False) -> None:
        state, name = self.state, assignment["Name"].text("Value")
        old = state.variables.get(name, ShellVariable((unknown(f"${{{name}}}"),)))
        kept = old.values if "Append" in assignment else ()
        if "Naked" in assignment:
            if export:
                state.variables[name] = replace(old, is_exported=True)
        elif "Index" in assignment:
            state.forget(name)
        elif "Array" in assignment:
            elements = [
                each["Value"] for each in assignment["Array"].each("Elems") if "Value" in each
            ]
            state.assign(name, *kept, *(v for each in elements for v in state.fields(each)))
        elif "Value" in assignment:
            value = joined([*kept, state.value(assignment["Value"])])
            state.assign(name, value, export=export, at=None if kept else assignment["Value"].span)
        else:
            state.assign(name, joined(kept), export=export)

    def _declare(self, command: SyntaxNode) -> None:
        arguments = command.each("Args")
        flags = "".join(self.state.source[each.span] for each in arguments if "Name" not in each)
        export = command["Variant"].text("Value") == "export" or bool(re.match(r"-\w*x", flags))
        for each in arguments:
            if "Name" in each:
                self._assign(each, export)

    def _call(self, statement: SyntaxNode, route: Route) -> None:
        command = statement["Cmd"]
        self._substitutions(statement, route)
        state = self.state
        words = tuple(each for word in command.each("Args") for each in state.fields(word))
        if not words:
            for assignment in command.each("Assigns"):
                self._assign(assignment)
            return
        if len(self.calls) > _MOST_COMMANDS:
            raise state.source.refusal(command.start, "the script has too many commands to follow")
        assignments = {
            each["Name"].text("Value"): state.value(each["Value"])
            if "Value" in each
            else ShellWord()
            for each in command.each("Assigns")
        }
        if words[0].text in self.functions and words[0].text not in ("module", "ml"):
            return self._function(statement, words, route)
        self.calls.append(ShellCall(statement, words, assignments, state.copy(), route))
        self._builtin(words)

    def _function(self, statement: SyntaxNode, words: tuple[ShellWord, ...], route: Route) -> None:
        arguments = statement["Cmd"].each("Args")
        if arguments[1:]:
            route = route.then("set -- ", TextSpan(arguments[1].start, arguments[-1].end), "\n")
        reads = any(each.text("Op").startswith("<") for each in statement.each("Redirs"))
        if reads or route.feed or statement["Cmd"].each("Assigns"):
            route = replace(route, obstacle="its function is called with input or variables")
        body = self.functions.pop(words[0].text)  # so that it cannot call itself for ever
        outer, self.state.arguments = self.state.arguments, words[1:]
        variables = dict(self.state.variables)
        self.has_returned = False
        self.statement(body, replace(route, function=route.function or statement.start, pipe=()))
        self.has_ended = self.has_ended and not self.has_returned
        self.functions[words[0].text], self.state.arguments = body, outer
        for node in body.descendants():
            if node.kind == "DeclClause" and node["Variant"].text("Value") == "local":
                for name in (
                    each["Name"].text("Value") for each in node.each("Args") if "Name" in each
                ):
                    self.state.variables.pop(name, None)
                    if name in variables:
                        self.state.variables[name] = variables[name]

    def _builtin(self, words: tuple[ShellWord, ...]) -> None:
        state = self.state
        operands = [word for word in words[1:] if not word.text.startswith("-")]
        match words[0].text:
            case "exit" | "return" as name:
                self.has_ended = True
                self.has_returned |= name == "return"
            case "unset":
                state.variables |= {word.text: ShellVariable(()) for word in operands}
            case "read" | "mapfile" | "readarray" | "getopts":
                for word in operands:
                    state.forget(word.text)
            case "shift" if state.arguments is not None:
                state.arguments = state.arguments[(operands[0].number or 0) if operands else 1 :]
            case "set" if words[1:] and words[1].text == "--":
                state.arguments = words[2:]
            case "cd" | "pushd" | "popd":
                here = state.variables["PWD"].value.text
                folder = posixpath.join(here, operands[0].text) if operands else "\0"
                if "\0" in folder:
                    state.forget("PWD")
                else:
                    state.assign("PWD", computed(posixpath.normpath(folder)))
            case "module" | "ml":
                _change_modules(state.modules, [word.shown for word in words])


def _change_modules(modules: list[str], words: list[str]) -> None:
    names = [word for word in words[1:] if not word.startswith("-")]
    verbs = "load add unload rm del swap switch purge reset restore use unuse list avail av show"
    if words[0] == "ml" and names and names[0] not in shlex.split(verbs):
        names.insert(0, "load")
    match names:
        case ["purge" | "reset" | "restore", *_]:
            modules.clear()
        case ["load" | "add", *loaded]:
            modules += [name for name in loaded if name not in modules]
        case ["unload" | "rm" | "del", *gone]:
            modules[:] = [name for name in modules if not {name, name.split("/")[0]} & set(gone)]
        case ["swap" | "switch", *pair] if pair:
            _change_modules(modules, ["module", "unload", pair[0], pair[0].split("/")[0]])
            modules.append(pair[-1])
