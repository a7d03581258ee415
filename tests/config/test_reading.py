import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from energy.properties import FEW, texts_of
from joulefront.config import reading
from joulefront.config.reading import YamlDocument
from joulefront.errors import BadInput

DOUBLING = "a0: &a0 [x, x]\n" + "".join(
    f"a{n + 1}: &a{n + 1} [{', '.join([f'*a{n}'] * 9)}]\n" for n in range(9)
)


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("reading") / "config.yaml"

    def save_and_read(text):
        path.write_text(text)
        return YamlDocument.read([path]).data

    return save_and_read


@pytest.mark.parametrize(
    "text",
    [
        pytest.param(DOUBLING, id="aliases of aliases"),
        pytest.param("a: &a [*a]", id="an alias of itself"),
        pytest.param(f"a: &a {'x' * 5000}\nb: [{'*a, ' * 300}]", id="aliases of a long text"),
        pytest.param("a: " + "[" * 200, id="deep, before its fault is reached"),
        pytest.param("a: [" + "1," * 600 + "}", id="long, before its fault is reached"),
        pytest.param("#" * 2**20 + "\na: 1", id="large"),
    ],
)
def test_limits(read, text, monkeypatch):
    monkeypatch.setattr(reading, "MAX_VALUES", 500)
    with pytest.raises(BadInput, match="the limit of"):
        read(text)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a: 1\ncheck: !converged", "yaml:2: put quotes around text that starts with '!'"),
        ("run: ./a -n\N{NO-BREAK SPACE}4", "yaml:1: a no-break space"),
        ("```yaml\na: 1\n```", "remove the ``` lines"),
        ("a: 1\n---\nb: 2", "yaml:3: a second document"),
        (r'a: "\ud83d"', "half a character"),
        (r'a: "\UFFFFFFFF"', "not valid YAML"),
    ],
)
def test_what_yaml_would_drop_or_garble_is_refused(read, text, message):
    with pytest.raises(BadInput, match=message):
        read(text)


def test_rules_around_the_document_and_merged_keys(read):
    text = "---\na: &a {x: 1, y: 2}\nb: {<<: *a, y: 3}\n---\n"
    assert read(text)["b"] == {"x": "1", "y": "3"}


WORDS = texts_of("a", "1.10", "no", "~", ": ", "#", "'", "!", "é", "\n")


@FEW
@given(st.dictionaries(WORDS, WORDS | st.lists(WORDS, max_size=2), max_size=3), st.booleans())
def test_texts_are_read_back_as_a_yaml_library_writes_them(read, data, flow):
    assert read(yaml.safe_dump({"top": data}, default_flow_style=flow)) == {"top": data}


@FEW
@given(texts_of("a: ", "- ", "\n", "  ", "[", "]", "{", "}", "&x ", "*x ", "<<: ", "? ", '"', "\t"))
def test_any_text_gives_keys_or_one_line_that_names_the_file(read, text):
    try:
        assert isinstance(read(text), dict)
    except BadInput as error:
        assert "config.yaml" in str(error)
        assert "\n" not in str(error)
