"""The formats that can be read, told apart by content.

A format is a module that fits `Format`, and a line in FORMATS. It imports any large library
inside `read`, so that `check` stays quick.

Most readers fill a `Description`, from which names, identifiers, merging, provenance and output
follow. Add a writer for a new format to bench/literature_files.py, so that the property tests and
the benchmark cover it.

Reference: formats, Literature records

These formats are read, in UTF-8, UTF-16, UTF-32 or Windows-1252, from files of up to 512 MiB:

- BibTeX and BibLaTeX, with `@string`, `crossref` and `xdata` resolved and LaTeX made into Unicode.
- RIS, PubMed (.nbib), EndNote (.enw) and Web of Science plain text.
- CSL-JSON, Crossref JSON and OpenAlex JSON, also as lists, API pages or JSON Lines.
- MARC 21 as binary, MARCXML, .mrk or Koha's text view.
- Turtle, TriG and N-Triples, in which each `soa:Work` is a record. Other triples are kept too.
- The text of a work's page in SemOpenAlex's triple browser, including its header. It has no author
  names or venue.

CSV, EndNote XML, RDF/XML and JSON-LD are not read. Notes, affiliations and attachments are dropped.
The pages of a listing may come in any order, and missing pages get a warning. Nesting is limited to
100 levels, and XML with a DOCTYPE is refused.

A syntax error in JSON, RDF, MARCXML or binary MARC ends the command with exit status 2, and nothing
is written. So does a missing, empty or unrecognised file. Other damage gets a warning, although a
truncated PubMed, EndNote or MARC text record may go unnoticed.
"""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Protocol

from joulefront.errors import BadInput
from joulefront.inputs.text import read_bytes
from joulefront.literature.formats import (
    bibtex,
    endnote,
    json_works,
    koha_text,
    marc_binary,
    marc_maker,
    marc_xml,
    medline,
    rdf,
    ris,
    semopenalex_page,
    web_of_science,
)
from joulefront.literature.record import Document, Item


class Format(Protocol):
    NAME: str

    def recognises(self, document: Document) -> bool: ...

    def read(self, document: Document) -> Iterator[Item]: ...


# The first to recognise a file reads it, so the surer signs come first.
FORMATS: tuple[Format, ...] = (
    marc_binary,
    marc_xml,
    json_works,
    semopenalex_page,
    marc_maker,
    ris,
    medline,
    web_of_science,
    endnote,
    koha_text,
    rdf,
    bibtex,
)


def identify(path: Path) -> tuple[Format, Document]:
    document = Document(path, read_bytes(path))
    supported = "supported formats: " + "; ".join(known.NAME for known in FORMATS)
    try:
        for known in FORMATS:
            if known.recognises(document):
                return known, document
        cause = "not a known format of literature" if document.text.strip() else "the file is empty"
    except BadInput as error:
        raise BadInput(f"{error}; {supported}") from None
    raise BadInput(f"{path}: {cause}; {supported}")


def check(paths: Sequence[Path]) -> None:
    """Raise BadInput for the first file that is missing, empty or in no known format."""
    for path in paths:
        identify(path)
