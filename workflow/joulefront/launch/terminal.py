"""A program's output as a terminal shows it."""

import re

# Colours and NULs, and a progress line that the next one replaces. They go first, for speed.
_UNSEEN = re.compile(r"\x1b\[[0-9;:]*m|\x00+")
_REPLACED = re.compile(r"\r[ -~]*+(?=\r[ -~])")
_CONTROL = re.compile(
    r"\x1b(?:\[(?P<arguments>[0-?]*)[ -/]*(?P<command>[@-~])?"
    r"|[\]PX^_][^\x07\x1b\n]*(?:\x07|\x1b\\)?"  # a title, a link or another string
    r"|[ -/]*[0-~])?"
    r"|[\x00-\x08\x0b-\x1f\x7f-\x9f\ufeff]"
)
# A few bytes can ask for a move of any length. A terminal stops at its edge, and so do we.
_COLUMNS, _ROWS = 250, 100


def plain_text(output: str) -> str:
    """The lines that are left on a terminal and in its scrollback, with no control characters.

    Colours, titles and NULs vanish. Backspaces and cursor escapes move the cursor, so that later
    text overwrites earlier text. A line that is redrawn from its start keeps nothing of the old
    one, which a terminal would: `0.5` drawn over `0.125` must not be read as `0.525`.
    """
    text = _REPLACED.sub("", _UNSEEN.sub("", output).replace("\r\n", "\n"))
    if not _CONTROL.search(text):
        return text
    screen, position = _Screen(), 0
    for control in _CONTROL.finditer(text):
        screen.write(text[position : control.start()])
        if control["command"]:
            screen.follow_escape(control["command"], control["arguments"])
        else:
            screen.follow_control(control[0])
        position = control.end()
    screen.write(text[position:])
    return screen.text()


class _Screen:
    def __init__(self) -> None:
        self._lines = [""]
        self._cells: list[str] = []  # the cursor's line, while it is edited
        self._row = self._column = 0
        self._top = 0  # the first line since the screen was last cleared
        self._is_addressed = False  # whether the program has placed the cursor by row and column
        self._saved = (0, 0)
        self._redraws = False  # the next text replaces the cursor's line
        self._is_edited = False  # so blanks at the line's end only cover earlier text

    def text(self) -> str:
        self._store()
        return "\n".join(self._lines)

    def write(self, text: str) -> None:
        first, *others = text.split("\n")
        self._put(first)
        for index, line in enumerate(others):
            if self._row == len(self._lines) - 1:  # nothing below can be overwritten
                self._lines += others[index:]
                self._move(len(self._lines) - 1, len(others[-1]))
                return
            self._move(self._row + 1, 0, redraws=True)
            self._put(line)

    def follow_control(self, control: str) -> None:
        match control:
            case "\r":
                self._move(self._row, 0, redraws=True)
                self._is_edited = True
            case "\b":
                self._move(self._row, self._column - 1)
            case "\v" | "\f" | "\x1bE":
                self.write("\n")
            case "\x1bM":
                self.follow_escape("A", "")
            case "\x1b7":
                self.follow_escape("s", "")
            case "\x1b8":
                self.follow_escape("u", "")
            case "\x1bc":
                self._new_page()

    def follow_escape(self, command: str, arguments: str) -> None:
        if not re.fullmatch(r"[0-9;]{0,20}", arguments):  # a private mode, which moves nothing
            return
        first, second, *_ = (int(word or 0) for word in f"{arguments};".split(";"))
        row, column, count = self._row, self._column, max(first, 1)
        match command:
            case "A" | "F":
                self._move(row - count, column if command == "A" else 0, redraws=True)
            case "B" | "E":
                self._move(row + count, column if command == "B" else 0, redraws=True)
            case "C":
                self._move(row, column + count)
            case "D":
                self._move(row, column - count, redraws=count > column)
            case "G":
                self._move(row, count - 1, redraws=True)
            case "H" | "f":
                if not self._is_addressed:  # we cannot know which line is at the screen's top
                    self._new_page()
                self._move(self._top + count - 1, second - 1)
            case "s":
                self._saved = row, column
            case "u":
                self._move(*self._saved, redraws=True)
            case "J" if first == 2:
                self._new_page()
            case "J" if first == 0:
                del self._lines[row + 1 :]
                self._erase(column, len(self._cells))
            case "K":
                end = column + 1 if first == 1 else len(self._cells)
                self._erase(0 if first else column, end)
            case "X":
                self._erase(column, column + count)
            case "P":
                del self._cells[column : column + count]

    def _put(self, text: str) -> None:
        if not text:
            return
        self._is_edited |= self._column < len(self._cells)
        if self._redraws:
            self._cells, self._redraws = [], False
        self._cells += " " * (self._column - len(self._cells))
        self._cells[self._column : self._column + len(text)] = text
        self._column += len(text)

    def _erase(self, start: int, end: int) -> None:
        if end >= len(self._cells):
            del self._cells[start:]
        else:
            self._cells[start:end] = " " * (end - start)

    def _store(self) -> None:
        line = "".join(self._cells)
        self._lines[self._row] = line.rstrip(" ") if self._is_edited else line

    def _move(self, row: int, column: int, redraws: bool = False) -> None:
        row = max(self._top, min(row, max(len(self._lines) - 1, self._top + _ROWS)))
        if row != self._row:
            self._store()
            self._lines += [""] * (row + 1 - len(self._lines))
            self._row, self._cells, self._is_edited = row, list(self._lines[row]), False
        self._column = max(0, min(column, max(len(self._cells), _COLUMNS)))
        self._redraws = redraws and self._column == 0

    def _new_page(self) -> None:
        """What the screen held goes into the scrollback."""
        self._store()
        if self._lines[-1]:
            self._lines.append("")
        self._top, self._is_addressed = len(self._lines) - 1, True
        self._move(self._top, 0)
