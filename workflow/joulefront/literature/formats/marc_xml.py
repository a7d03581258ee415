"""MARCXML, bare or inside an OAI-PMH or SRU answer."""

import re
from collections.abc import Iterator
from io import StringIO
from typing import Any

from joulefront.errors import BadInput
from joulefront.literature.formats.marc import describe, fields_of
from joulefront.literature.record import Document, Item, require_shallow

NAME = "MARCXML"

_SIGNATURE = re.compile(r'<(?:[\w.-]+:)?(?:leader|controlfield|datafield)[\s>]|MARC21/slim"')
# The text is already decoded, and a blank line before its declaration would be an error.
_DECLARATION = re.compile(r"<\?xml [^>\n]*>")


def recognises(document: Document) -> bool:
    return document.opening.startswith("<") and bool(_SIGNATURE.search(document.opening))


def read(document: Document) -> Iterator[Item]:
    from xml.sax import SAXParseException, xmlreader

    import pymarc

    if "<!DOCTYPE" in document.text:
        raise BadInput(f"{document.path}: a DOCTYPE is refused: it can name other files to read")
    items: list[Item] = []

    class Handler(pymarc.XmlHandler):
        """Describes each record as it ends, with the line of its first field."""

        first_line = depth = 0

        def setDocumentLocator(self, locator: Any) -> None:
            self.line = locator.getLineNumber

        def startElementNS(self, name: Any, qname: Any, attrs: Any) -> None:
            self.depth += 1
            require_shallow(self.depth, document.path)
            if name[1] == "leader":  # as field 000, it need not have all its 24 letters
                attrs = xmlreader.AttributesNSImpl({(None, "tag"): "000"}, {})
            if (None, "tag") in attrs:
                self.first_line = self.first_line or self.line()
            super().startElementNS(_as_field(name), qname, attrs)

        def endElementNS(self, name: Any, qname: Any) -> None:
            self.depth -= 1
            super().endElementNS(_as_field(name), qname)

        def process_record(self, record: pymarc.Record) -> None:
            if record.fields:  # OAI-PMH lists a deleted record with none
                items.extend(describe(fields_of(record, self.first_line)))
            self.first_line = 0

    handler = Handler()
    try:
        pymarc.parse_xml(StringIO(_DECLARATION.sub("", document.text, 1)), handler)
    except SAXParseException as error:
        place = f"{document.path}, line {error.getLineNumber()}"
        raise BadInput(f"{place}: damaged XML: {error.getMessage()}") from None
    except KeyError:
        cause = "a field or subfield lacks its tag or code"
        raise BadInput(f"{document.path}, line {handler.line()}: {cause}") from None
    yield from items


def _as_field(name: tuple[str, str]) -> tuple[str, str]:
    return (name[0], "controlfield") if name[1] == "leader" else name
