"""A file has one encoding, or is refused."""

import pytest

from joulefront.errors import BadInput
from joulefront.inputs.text import decode


def test_a_stray_byte_does_not_garble_the_rest():
    with pytest.raises(BadInput, match="runs, line 2: this line is in UTF-8"):
        decode("name\nMüller\n".encode() + "Zürich".encode("cp1252"), "runs")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_one_encoding_reads_whole(encoding):
    text = "SÃO PAULO, „Fuß“, château\n"
    assert decode(text.encode(encoding), "runs") == text
