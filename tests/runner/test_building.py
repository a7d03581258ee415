import shutil

import pytest

from joulefront.errors import BadInput
from studies import ONCE, succeeded
from support import run

SOURCE = '#include <stdio.h>\nint main(void) { printf("value %d\\n", VALUE); }\n'
PROGRAM = {
    "build": "echo >> builds; cc {flags} p.c -o {build}/p",
    "run": "{build}/p",
    "alternatives": {"flags": ["-O1 -DVALUE=1", "-DVALUE=2", "-DVALUE=nothing"]},
    "threads": [1, 2],
    "oversubscribe": True,
    "check": "value",
    "metrics": {"value": r"value (\d+)"},
}


def test_each_variant_is_built_once_and_before_any_launch(study):
    def values():
        ids = {row["launch_id"] for row in study.rows("launches") if row["current"]}
        return sorted(row["value"] for row in study.rows("metrics") if row["launch_id"] in ids)

    study.write("p.c", SOURCE)
    study.configure(programs={"p": PROGRAM}, repeats=ONCE).plan()
    assert not study.results.exists()
    assert [row["phase"] for row in study.measure()] == ["build"] * 3 + ["measure"] * 4
    assert (values(), (study.folder / "builds").read_text()) == ([1, 1, 2, 2], "\n" * 3)
    failed = [case for case in study.rows("cases") if case["status"] != "ok"]
    assert [case["flags"] for case in failed] == ["-DVALUE=nothing"] * 2
    assert all("nothing" in case["reason"] and "undeclared" in case["reason"] for case in failed)
    assert study.measure() == []

    study.configure(programs={"p": PROGRAM | {"threads": 3, "check": "val"}}, repeats=ONCE)
    assert [row["phase"] for row in study.measure()] == ["build", "measure", "measure"]
    study.write("p.c", SOURCE.replace("VALUE", "10 * VALUE"))
    study.measure()
    assert values() == [10, 20]
    shutil.rmtree(study.results / "build")
    pasted = study.rows("cases")[0]["command"]
    assert succeeded(run("sh", "-c", pasted, cwd=study.folder)).stdout == "value 10\n"


def test_a_build_in_place_is_redone_after_another_has_replaced_it(study, monkeypatch):
    study.write("p.c", SOURCE)
    for value, threads in ((1, 1), (2, 1), (1, 2)):
        monkeypatch.setenv("CFLAGS", f"-DVALUE={value}")
        program = {"build": "cc $CFLAGS p.c -o p", "run": "./p", "threads": threads}
        program |= {"check": f"value {value}", "oversubscribe": True}
        launches = study.configure(programs={"p": program}, repeats=ONCE).measure()
        assert [(row["phase"], row["status"]) for row in launches] == [
            ("build", "ok"),
            ("measure", "ok"),
        ]
    assert study.measure() == []


def test_flags_become_words_but_never_syntax(study):
    program = PROGRAM | {"build": 'cc {flags} X="{flags}" {build}', "threads": 1}
    program["alternatives"] = {"flags": "-O2 ;id"}
    (case,) = study.configure(programs={"p": program}).plan().cases.values()
    assert case.build.script.startswith("""cc -O2 ';id' X=""'-O2 ;id'"" """)


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"build": "cc {flags} p.c -o p", "run": "./p"}, "built differently, but both run p"),
        ({"build": "cc {flags} p.c"}, "writes nothing to {build}"),
        ({"build": "cc {flags} {flag} -o {build}/p"}, "{flag} is no factor"),
    ],
)
def test_mistakes(study, keys, words):
    with pytest.raises(BadInput, match=words):
        study.configure(programs={"p": PROGRAM | keys}).plan()
