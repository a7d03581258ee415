"""The command, and the check that comes before it."""

import json
import sys

import pytest

from joulefront.errors import BadInput
from joulefront.literature import check
from joulefront.literature.ingest import read
from joulefront.store.parquet import read_table
from literature.samples import SHIPPED, page, rows
from support import ROOT, joulefront, joulefront_here, run


def ingest(*arguments, **options):
    return joulefront("literature", "ingest", *arguments, **options)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.slow
def test_two_runs_write_the_same_bytes(tmp_path):
    for seed in "12":
        done = ingest(*SHIPPED, "--out", tmp_path / seed, env={"PYTHONHASHSEED": seed})
        assert (done.returncode, done.stderr) == (0, "")
    written = contents(tmp_path / "1")
    assert set(written) == {"works.parquet", "citations.parquet", "knowledge.ttl"}
    assert written == contents(tmp_path / "2")

    assert done.stdout.splitlines()[0] in (ROOT / "docs/how-to/literature.md").read_text()
    manual = (ROOT / "docs/reference/tables.md").read_text()
    for table in ("works", "citations"):
        for field in read_table(tmp_path / "1" / f"{table}.parquet").schema:
            assert field.metadata[b"description"]
            assert f"`{field.name}`" in manual


def test_json_counts_records_before_merging_and_lists_problems(tmp_path):
    damaged, graph = tmp_path / "damaged.txt", tmp_path / "elsewhere/graph.ttl"
    damaged.write_text(page("W2212903590", "cites W1", "cites ?"))
    done = ingest(*SHIPPED, damaged, "--out", tmp_path / "tables", "--graph", graph, "--json")
    result = json.loads(done.stdout)
    assert (done.returncode, result["records"], result["works"], result["citations"]) == (
        0,
        6,
        5,
        49,
    )
    assert [(problem["file"], problem["line"]) for problem in result["problems"]] == [
        (str(damaged), 6)
    ]
    assert done.stderr.startswith(f"warning: {damaged}, line 6: ")
    assert graph.exists() and not (tmp_path / "tables/knowledge.ttl").exists()


def test_no_usable_record_is_bad_input_and_writes_nothing(tmp_path):
    (tmp_path / "page.txt").write_text(page("W1", *["cites ?"] * 12))
    done = ingest("page.txt", "--out", "tables", "--json", cwd=tmp_path)
    assert (done.returncode, done.stdout) == (2, "")
    assert done.stderr.startswith("error: no usable record of a work:\n  page.txt, line 5: ")
    assert done.stderr.endswith("and 2 more\n")
    assert not (tmp_path / "tables").exists()


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        (["--out", "page.txt"], 2, "not a folder"),
        (["--out", "tables", "--graph", "."], 2, "a folder, not a file"),
        (["--out", "tables", "--graph", "page.txt"], 2, "would overwrite"),
        (["--out", "page.txt/tables"], 1, "cannot write page.txt/tables/works.parquet"),
    ],
)
def test_a_bad_destination_harms_nothing(tmp_path, options, status, message):
    (tmp_path / "page.txt").write_text(page("W1", 'title "Tides"'))
    before = contents(tmp_path)
    done = joulefront_here("literature", "ingest", "page.txt", *options, cwd=tmp_path)
    assert (done.returncode, done.stderr.count("\n")) == (status, 1)
    assert message in done.stderr
    assert contents(tmp_path) == before


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "no such file"),
        (b"", "the file is empty"),
        (b"\xef\xbb\xbf \r\n", "the file is empty"),
        (b"100 reasons\n200 more\n", "not a known format.*SemOpenAlex.*Koha"),
        (b"%PDF-1.7\n\x00\x01", "not a text file.*SemOpenAlex.*Koha"),
    ],
)
def test_check_names_the_file_and_the_cause(tmp_path, content, cause):
    path = tmp_path / "refs"
    if content is not None:
        path.write_bytes(content)
    with pytest.raises(BadInput, match=f"refs: {cause}"):
        check([*SHIPPED, path])


def test_check_loads_no_large_library():
    script = (
        "import sys, pathlib, joulefront.literature as literature;"
        "literature.check([*map(pathlib.Path, sys.argv[1:])]);"
        "print({'pyoxigraph', 'rdflib', 'bibtexparser', 'pymarc', 'pyarrow', 'pandas', 'numpy'}"
        " & sys.modules.keys())"
    )
    assert run(sys.executable, "-c", script, *SHIPPED).stdout == "set()\n"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "latin-1"])
def test_files_saved_on_windows_read_the_same(tmp_path, encoding):
    copies = [tmp_path / path.name for path in SHIPPED]
    for path, copy in zip(SHIPPED, copies, strict=True):
        copy.write_text(path.read_text(encoding="utf-8"), encoding=encoding, newline="\r\n")
    library = read(copies)
    assert library.notices == []
    assert rows(library) == rows(read(SHIPPED))
