"""The key `progress`."""

import pytest
from pydantic import TypeAdapter, ValidationError

from joulefront.config.progress import CODES, Progress, ProgressSetting

SETTING = TypeAdapter(ProgressSetting)


@pytest.mark.parametrize("name", CODES)
def test_a_known_code_in_any_case(name):
    assert SETTING.validate_python(name.upper()) == Progress(pattern=name)
    assert Progress(pattern=name).code is CODES[name]


def test_a_file_replaces_the_usual_ones_and_survives_storing():
    progress = SETTING.validate_python({"pattern": "OpenFOAM", "file": "logs/*.txt"})
    assert (progress.code, progress.files) == (CODES["openfoam"], ("logs/*.txt",))
    assert SETTING.validate_json(progress.model_dump_json()) == progress


@pytest.mark.parametrize(
    "pattern", ["Iteration", "Time", "step", "(?:lamps)", r"(?P<step>\d+) (a|b)"]
)
def test_anything_else_is_a_pattern(pattern):
    assert SETTING.validate_python(pattern).code.lines[0].pattern == pattern


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ("lamps", "did you mean 'lammps'"),
        ("gmx", "did you mean 'gromacs'"),
        ({"pattern": "namd3"}, "did you mean 'namd'"),
        (r"(?P<steps>\d+)", "unknown group 'steps'; did you mean 'step'"),
        (r"(?P<elapsed>\S+) (?P<took_ms>\S+)", "one group for the time"),
        (r"step (\d+", "not a regular expression"),
        (r"\d*", "matches every line"),
        (" ", "give a regular expression"),
        (["step"], "a pattern in quotes"),
        ({"pattern": "wrf", "files": "a"}, "did you mean 'file'"),
        ({"pattern": "wrf", "file": "logs/"}, "a file's name"),
        ({"file": "a.log"}, "required"),
    ],
)
def test_mistakes(value, message):
    with pytest.raises(ValidationError, match=message):
        SETTING.validate_python(value)
