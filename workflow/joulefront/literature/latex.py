"""Between LaTeX, as bibliographies use it, and plain text.

pylatexenc gives the tables of symbols. Its converter is not used: it drops unknown commands and
all that follows a bare %, and it takes over a hundred times as long.
"""

import re
import unicodedata
from functools import cache
from typing import Any

from joulefront.literature.record import deepest, tidy

_ACCENTS = dict(
    zip(
        "`'^~=u.\"rHvdckbt",
        "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0323\u0327\u0328"
        "\u0331\u0361",
        strict=True,
    )
)
_FONTS = re.compile(
    r"rm|it|bf|em|sc|sf|tt|sl|cal|relax|protect|ensuremath|[hm]box|emph|small|normalfont"
    r"|(?:math|text)(?:rm|it|bf|sf|tt|sc|sl|cal|bb|normal)|text|..(?:shape|series|family)"
)
_LOGOS = {"TeX", "LaTeX", "BibTeX", "XeTeX", "LuaTeX"}
_SPECIALS = {
    "\\": "textbackslash",
    "{": "textbraceleft",
    "}": "textbraceright",
    "~": "textasciitilde",
    "^": "textasciicircum",
    "<": "textless",
    ">": "textgreater",
    "|": "textbar",
}
_SYMBOLS = {
    **{name: sign for sign, name in _SPECIALS.items()},
    **dict.fromkeys("-/!", ""),
    **dict.fromkeys("\\ ,;:\n", " "),
    "textunderscore": "_",
    "textquotesingle": "'",
    "textquotedbl": '"',
    "slash": "/",
    "hyphen": "-",
}
_LIGATURES = {"---": "\u2014", "--": "\u2013", "``": "\u201c", "''": "\u201d", "~": " "}
_SCRIPTS = {
    "^": str.maketrans("0123456789+-", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻"),
    "_": str.maketrans("0123456789+-", "₀₁₂₃₄₅₆₇₈₉₊₋"),
}

_FORMULA = r"\$(?=[^$]*[\\^_])(?>(?:\\.|[^$\\])+)\$"
_TOKEN = re.compile(
    r"(?=[-$\\`'~{}])(?:"  # lets the search skip plain letters quickly
    r"""\{\\(?P<accent>[`'^"])(?P<letter>[a-zA-Z])\}"""  # the commonest case, in one step
    rf"|(?P<formula>{_FORMULA})"
    r"|\$(?!\s)(?P<simple>[^$]++)(?<!\s)\$(?![0-9])"  # but not "$5 or $10"
    r"|\\(?:url|path)\{(?P<verbatim>[^{}]*)\}"
    r"|\\(?:href|noopsort|selectlanguage|hspace)\{[^{}]*\}"
    r"|\\(?:mkbibquote|enquote)\{(?P<quoted>[^{}]*)\}"
    r"|\\(?P<sign>[~^])\{\}"
    r"|\\(?P<command>[a-zA-Z]+|.)(?P<blank>\s*)"
    r"|---?|``|''|[~{}])",
    re.DOTALL,
)
_ANY_MARKUP = re.compile(r"[-$\\`'~{}]")
_PENDING_ACCENTS = re.compile("((?:\0.)+)(.?)", re.DOTALL)
_SCRIPT = re.compile(r"([_^])(?:\{([0-9+-]+)\}|([0-9+-]))")
_COMMAND = re.compile(r"\\([a-zA-Z]+|.)")
_TO_ENCODE = re.compile(
    rf"(?P<formula>{_FORMULA})|(?P<capitals>\b[A-Za-z0-9]+?[A-Z][A-Za-z0-9]*)"
    r"|(?P<doubled>[-`'])(?=(?P=doubled))|[\\{}~^<>|&%$#_]|[^ -~]"
)


def decode(source: str) -> str:
    """Plain text. A formula with no plain form, and an unknown command, stay as they are."""
    if not _ANY_MARKUP.search(source):
        return tidy(source)
    text = _TOKEN.sub(_decoded, source)
    return tidy(_PENDING_ACCENTS.sub(_accented, text) if "\0" in text else text)


def _decoded(token: re.Match[str]) -> str:
    if letter := token["letter"]:
        return unicodedata.normalize("NFC", letter + _ACCENTS[token["accent"]])
    if formula := token["formula"]:
        return _formula(formula)
    if name := token["command"]:
        return _command(name, token["blank"], token.string[token.end() : token.end() + 2])
    if quoted := token["quoted"]:
        return f"\u201c{decode(quoted)}\u201d"
    if simple := token["simple"]:
        return re.sub("[{}]", "", simple)
    return token["verbatim"] or token["sign"] or _LIGATURES.get(token[0], "")


def _command(name: str, blank: str, following: str) -> str:
    if name in _ACCENTS:
        return "\0" + _ACCENTS[name]  # moved behind its letter once that is decoded
    if name in _LOGOS:
        return name + blank
    symbol = _symbol(name)
    if symbol is not None:
        return symbol if name.isalpha() else symbol + blank
    takes_argument = not blank and following.startswith("{") and following != "{}"
    return "" if takes_argument else f"\\{name}{blank}"


def _accented(found: re.Match[str]) -> str:
    letter = {"\u0131": "i", "\u0237": "j"}.get(found[2], found[2])
    return letter + found[1][::-2]


def _formula(source: str) -> str:
    def symbol(found: re.Match[str]) -> str:
        return found[0] if (known := _symbol(found[1])) is None else known

    text = _SCRIPT.sub(lambda s: (s[2] or s[3]).translate(_SCRIPTS[s[1]]), source[1:-1])
    text = _COMMAND.sub(symbol, text)
    if text == "\\":
        return text
    return source if re.search(r"[\\^_]", text) else re.sub("[{}]", "", text).replace("~", " ")


@cache
def _symbol(name: str) -> str | None:
    if _FONTS.fullmatch(name):
        return ""
    if name in _SYMBOLS or name in "&%$#_{}":
        return _SYMBOLS.get(name, name)
    known = getattr(_commands().get_macro_spec(name), "simplify_repl", None)
    return known if isinstance(known, str) and known and "%" not in known else None


@cache
def _commands() -> Any:
    from pylatexenc.latex2text import get_default_latex_context_db

    return get_default_latex_context_db()


def encode(text: str, keep_capitals: bool = False) -> str:
    """Escape text for LaTeX. Only a formula made of known symbols is left for LaTeX to run."""

    def encoded(token: re.Match[str]) -> str:
        if formula := token["formula"]:
            if _is_harmless(formula):
                return formula
            return "\\$" + encode(formula[1:-1]) + "\\$"
        if token["capitals"]:
            return f"{{{token[0]}}}" if keep_capitals else token[0]
        return token[0] + "{}" if token["doubled"] else _letter(token[0])

    return _TO_ENCODE.sub(encoded, tidy(text))


def _is_harmless(formula: str) -> bool:
    layout = ("frac", "sqrt", "bar", "overline", "hat", "tilde", "vec")
    braces = re.findall("[{}]", formula)
    return (
        all(name in layout or _symbol(name) is not None for name in _COMMAND.findall(formula))
        and not re.search(r"[%#&]|\^\^|\\[{}$]", formula)
        and braces.count("{") == braces.count("}")
        and deepest(reversed(braces)) <= 0
        and _formula(formula) == formula
    )


@cache
def _letter(letter: str) -> str:
    """Write a letter as a LaTeX command if that decodes back to it: BibTeX cannot sort UTF-8."""
    from pylatexenc.latexencode import get_builtin_uni2latex_dict

    if letter.isascii():
        return f"{{\\{_SPECIALS[letter]}}}" if letter in _SPECIALS else f"\\{letter}"
    command = f"{{{get_builtin_uni2latex_dict().get(ord(letter), '')}}}"
    return command if decode(command) == letter else letter
