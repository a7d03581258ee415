import subprocess
import sys

from studies import succeeded
from support import run

BUILD = """
import pathlib, sys
from joulefront.native.build import build
path = build(pathlib.Path(sys.argv[1]))
print(path, path.stat().st_ino)
"""


def test_many_nodes_may_build_in_one_cache_and_none_replaces_anothers_file(tmp_path):
    source = tmp_path / "main.c"
    source.write_text(f'#include <stdio.h>\nint main(void) {{ puts("{tmp_path.name}"); }}\n')
    command = [sys.executable, "-c", BUILD, source]
    builders = [subprocess.Popen(command, stdout=subprocess.PIPE, text=True) for _ in range(5)]
    (answer,) = {builder.communicate()[0] for builder in builders}
    assert succeeded(run(answer.rpartition(" ")[0])).stdout == f"{tmp_path.name}\n"
