"""BibTeX in the styles of its exporters, with made-up contents, and its export."""

import pytest

from joulefront.errors import BadInput
from joulefront.literature import latex
from joulefront.literature.export import bibtex
from literature.samples import only_row, problems, read_texts, rows, titles


@pytest.mark.parametrize(
    ("source", "text"),
    [
        ("Saves 45% energy \\& time", "Saves 45% energy & time"),
        (r"M\"uller {\c C}a\u{g} \'{\i} {\ss} \~{\^e} \o{}y", "Müller Çağ í ß ễ øy"),
        (r"{\em An} \textbf{{MPI}} run---1--2", "An MPI run\N{EM DASH}1\N{EN DASH}2"),
        (r"CO$_2$ in $\mu$s, $N$ times", "CO₂ in μs, N times"),
        (r"$N_f=2+1$ at $\sqrt{s}$", r"$N_f=2+1$ at $\sqrt{s}$"),
        ("From $5 to $10", "From $5 to $10"),
        (r"the \enquote{best} one", "the \u201cbest\u201d one"),
        (r"\apj and \LaTeX{} at \url{a.org/~b--c}", r"\apj and LaTeX at a.org/~b--c"),
    ],
)
def test_latex_becomes_text(source, text):
    assert latex.decode(source) == text


STYLES = {
    "dblp": (
        r"""@inproceedings{DBLP:conf/x/A18, author = {Ann M{\"{u}}ller and
          Bo van der Berg}, title = {Tides on {GPUs}}, doi = {10.1000/978-3\_26}, year = {2018}}""",
        {"authors": ["Müller, Ann", "van der Berg, Bo"], "doi": "10.1000/978-3_26"},
    ),
    "ADS": (
        r"""@ARTICLE{2004A%26A...1..2B, author = {{Berg}, A.~B. and {Sea Team}}, title = "{Tides}",
          journal = {\aap}, year = 2004, month = jan, eprint = {astro-ph/0401001}}""",
        {"authors": ["Berg, A. B.", "Sea Team"], "organisations": ["Sea Team"], "month": 1},
    ),
    "INSPIRE": (
        r"""@article{Berg:2020abc, author = "Berg, A. and M\"uller, B.", collaboration = "SEA",
          title = "{Tides, again}", eprint = "2001.00001", archivePrefix = "arXiv"}""",
        {"authors": ["Berg, A.", "Müller, B.", "SEA Collaboration"], "arxiv": "2001.00001"},
    ),
    "EndNote": ("@article{\n   title = {Tides},\n   year = {2001}\n}", {"year": 2001}),
    "Scopus": (
        "Scopus\nEXPORT DATE: 1 May 2024\n\n@ARTICLE{Van Berg2020, title = {Tides},\n"
        "funding_text 1 = {x}, author_keywords = {sea, deep; moon}}",
        {"subjects": ["sea, deep", "moon"]},
    ),
    "Web of Science": (
        "@article{ WOS:1,\nAuthor = {{Berg, A. and Sea,\n   B.}},\nTitle = {{Tides {[}I]}},\n"
        "Year = {{2019}},\nMonth = {{JUN 8}},\nDOI = {{10.1000/a\\_b}},\n}",
        {"authors": ["Berg, A.", "Sea, B."], "title": "Tides [I]", "doi": "10.1000/a_b"},
    ),
    "Mendeley": (
        r"@misc{a, title = {{Tides}}, url = {http://a.org/a{\_}b{\%}20~c}, isbn = {0028-0836}}",
        {"url": "http://a.org/a_b%20~c", "isbn": []},
    ),
    "JabRef": (
        "% Encoding: UTF-8\n@Online{a, title = {Tides}, date = {2020-05}}\n"
        "@Comment{jabref-meta: 45% databaseType:biblatex;}",
        {"year": 2020, "month": 5, "date": None},
    ),
    "by hand": (
        '@STRING{P = "Proc. "}\n% @article{old, title = {Old}}\n@conference(a,\n'
        '  % year = 1999,\n  title = {Saves 45\n% energy}, % so they say\n  booktitle = p # "SC")',
        {"title": "Saves 45 % energy", "venue": "Proc. SC", "year": None},
    ),
}


@pytest.mark.parametrize("style", STYLES)
def test_an_exporters_style(tmp_path, style):
    text, expected = STYLES[style]
    assert expected.items() <= only_row(tmp_path, text).items()


def test_crossref_gives_the_parents_fields_but_not_its_doi(tmp_path):
    text = """@inproceedings{a, title = {Tides}, crossref = {P}}
        @proceedings{p, title = {Seas}, year = 2001, doi = {10.1000/p}}"""
    _, child = rows(read_texts(tmp_path, text))
    assert (child["venue"], child["year"], child["doi"]) == ("Seas", 2001, None)


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        ("@misc{b, title = {Open", "entry skipped"),
        ("misc{b, title = {Lost}}", "outside any entry"),
        ("@misc{b, title = {One} year = 2001}", "is a comma or a brace missing"),
        ("@misc{b, title = {One}, TITLE = {Two}}", "a second value, 'Two'"),
        ("@misc{b, title = {One}, journal = jx}", "no @string defines 'jx'"),
        ("@misc{a, title = {One}}", "on line 1 too; both are read"),
        ("@misc{b, title = {One}, crossref = {z}}", "'z', which is not here"),
        ("@misc{b, title = {One}, doi = {none}}", "DOI skipped"),
        ("@misc{b, title = {One}, year = {soon}}", "year skipped"),
    ],
)
def test_a_damaged_entry_is_reported_with_its_line(tmp_path, entry, cause):
    text = f"@misc{{a, title = {{Tides\\\n}}}}\n{entry}\n@misc{{c, title = {{Waves}}}}"
    library = read_texts(tmp_path, text)
    ((line, message),) = problems(library)
    assert line == 3 and cause in message
    assert "Waves" in titles(library) and library.records >= 2


def test_macros_that_double_each_other_are_refused(tmp_path):
    text = "@string{m0 = {ab}}" + "".join(f"@string{{m{n + 1} = m{n} # m{n}}}" for n in range(60))
    with pytest.raises(BadInput, match="longer than the limit"):
        read_texts(tmp_path, text)


def test_an_export_runs_no_command_and_has_distinct_keys(tmp_path):
    title = r"$\input{x}$ } 5% @misc{z,"
    text = "".join(
        f"TY  - JOUR\nTI  - {title}\nAU  - Sea and Sons,\nVL  - {n}\nER  -\n" for n in "12"
    )
    exported = bibtex(rows(read_texts(tmp_path, text)))
    assert "\\input" not in exported
    again = rows(read_texts(tmp_path, exported))
    assert [(row["title"], row["authors"]) for row in again] == [(title, ["Sea and Sons"])] * 2
    assert {row["citation_key"] for row in again} == {"sonsinputx", "sonsinputx-2"}
