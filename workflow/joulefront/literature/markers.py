"""What people write in a list of names that is no name: et al., Anonymous, roles, footnotes."""

import re

# Capitals matter in the short ones, since U. A. are initials and More is a name.
_ET_AL = re.compile(
    r"[(\[]?(?<![\w-])(?:(?i:et\.? ?al(?:ii|ia)?|(?:and|&) (?:[0-9]+ )?others"
    r"|and (?:colleagues|co-?workers)|und andere|et autres|y otros|e outros|и др)"
    r"|and (?:[0-9]+ |many )?more|and many others|etc|u\. ?a|m\. ?fl|i in)(?![\w-])\.?[)\]]?"
    r"|(?:^|(?<=[,;])) ?(?i:others)\.?(?= ?(?:[,;]|and |$))|\.\.\.|(?<= )\. \. \.|…|等$"
)
# A reference manager that takes `A. Family et al.` for one name writes `al., A. Family et`.
_INVERTED_ET_AL = re.compile(r"^(?:al\.?, (.*)\bet|et, al)\.?$")
_NOBODY = re.compile(
    r"\W*(?:(?i:anon(?:ym(?:e|ous)?)?|unknown|various|none|null|n/a|no authors?(?: name)?)"
    r"(?i: authors?(?:\(s\))?| available| listed| given)?|N\. ?N|NA|o\. ?V)?\W*"
)
# Ed is also a given name, so it needs brackets and a stop, or a place after the initials.
_EDITOR = re.compile(
    r"[(\[](?:(?i:ed\.|editor|hg\.|dir\.)|ed)[)\]]|(?<=[ ,])(?:ed\.|[Ee]ditor\.?)(?=[,;]|$)"
    r"|(?<=\., )Ed\.(?=[,;]|$)"
)
_EDITORS = re.compile(
    r"[(\[]?\b(?:[Ee]ds|[Ee]ditors|Hrsg|(?i:edited by))\b\.?[)\]:]?(?= ?(?:[,;]|$))"
    r"|^(?i:edited by|eds\.|editors:) "
)
_FOOTNOTES = re.compile(
    r"[*†‡§¶✉\u2217⁰¹²³⁴-⁹]|\$?\^(?:\{[^{}]*\}|[\w,]+)\$?"
    r"|[<(]?(?<![\w.+-])[\w.+-]+@[\w-]+\.[\w.-]+[>)]?"  # an address
    r"|[(\[][0-9][0-9X, -]*[)\]]|, ?[0-9]{4}-(?:[0-9]{4})?\.?"  # a number, or years of life
)


def without_et_al(text: str) -> tuple[str, bool]:
    """The text, and whether it said that there are more names."""
    text, count = _ET_AL.subn(" ", _INVERTED_ET_AL.sub(r"\1 et al.", text))
    return " ".join(text.split()), count > 0


def without_editor(text: str) -> tuple[str, bool]:
    """The text, and whether it called its person an editor."""
    text, count = _EDITOR.subn("", text)
    return text.strip(" ,"), count > 0


def without_editors(text: str) -> tuple[str, bool]:
    """The text, and whether it called all in its list editors."""
    text, count = _EDITORS.subn("", text)
    return text.strip(" ,") if count else text, count > 0


def without_footnotes(text: str) -> str:
    return " ".join(_FOOTNOTES.sub("", text).split())


def is_nobody(text: str) -> bool:
    """Whether the text is mere punctuation, or says that the author is not known."""
    return bool(_NOBODY.fullmatch(text.strip(" .,-")))


def is_name(text: str) -> bool:
    return not is_nobody(without_et_al(text)[0])
