"""A program that runs by itself runs the same with all three of our libraries preloaded."""

import re
import sys
from pathlib import Path

import pytest

from joulefront.launch.process import supervisor, world_probe
from joulefront.launch.profiling import inside
from joulefront.lowpower import environment, library_for, read_profile
from joulefront.lowpower.loader import preloading
from joulefront.lowpower.programs import linked_mpi
from joulefront.machine.mpi import own_tool
from studies import ONCE, succeeded
from support import ASAN_OPTIONS, QUICK_MPI, missing, mpiexec, run, tool

HERE = Path(__file__).parent
CALL_MAIN = "import ctypes, sys; sys.exit(ctypes.CDLL(sys.argv[1]).main())"


class Programs:
    def __init__(self, folder):
        self.folder = folder

    def build(self, source, *flags, name="program", mpi=False):
        compiler, target = own_tool("mpicc") if mpi else "cc", self.folder / name
        library = ["-shared", "-fPIC"] * name.endswith(".so")
        succeeded(run(compiler, HERE / source, "-o", target, *library, *flags))
        return target

    def same(self, *command, ranks=None, env=None, status=0):
        """Runs it alone and as a profiled rank of a study. Returns their common output."""
        given = QUICK_MPI | {"ASAN_OPTIONS": "", "LD_PRELOAD": ""} | (env or {})
        library = library_for([sys.executable], own_tool("mpiexec"))
        ours = environment(library, "lowpower", self.folder, inherited=given)
        ours |= preloading(inside.library(), ours) | inside.counter_variables()
        supervised = [supervisor(), "rank", self.folder, world_probe()]
        plain, preloaded = (
            run(*(mpiexec(ranks) if ranks else []), "env", *words, *command)
            for words in (assignments(given), [*assignments(given | ours), *supervised])
        )
        assert plain.returncode == status, plain.stderr
        assert (preloaded.returncode, preloaded.stdout) == (status, plain.stdout), preloaded.stderr
        return plain.stdout

    def saw_mpi(self, ranks):
        worlds = sorted(path.read_text() for path in self.folder.glob("*.world"))
        expected = [f"{ranks} {rank}\n" for rank in range(ranks)]
        return worlds == expected and read_profile(self.folder).intercepted


def assignments(variables):
    return [f"{name}={value}" for name, value in variables.items()]


def runtime(name):
    path = run("cc", f"-print-file-name={name}").stdout.strip()
    return path if Path(path).is_absolute() else missing(f"the compiler has no {name}")


def fixed_addresses():
    """ThreadSanitizer fails at random where the kernel spreads addresses widely."""
    command = ["setarch", "--addr-no-randomize"]
    return [] if run("env", *command, "true").returncode else command


@pytest.fixture
def programs(tmp_path):
    return Programs(tmp_path)


@pytest.mark.slow
@pytest.mark.parametrize("linking", ["shared", "static"])
@pytest.mark.parametrize(
    ("sanitizer", "library", "bug", "status"),
    [("address", "libasan", "overflow", 1), ("thread", "libtsan", "race", 66)],
)
def test_a_sanitizer_finds_the_programs_bugs_and_none_of_ours(
    programs, linking, sanitizer, library, bug, status
):
    runtime(f"{library}.a")
    flags = [f"-fsanitize={sanitizer}", *[f"-static-{library}"] * (linking == "static")]
    command = [*fixed_addresses(), programs.build("threads.c", *flags, "-pthread", "-fopenmp")]
    assert programs.same(*command) == "ranks = 1\n"
    (record,) = programs.folder.glob("*.threads")
    assert record.read_text().count("thread ") >= 3
    programs.same(*command, bug, status=status)


def test_a_script_and_a_program_that_both_set_the_sanitizers_options(programs):
    runtime("libasan.so")
    program = programs.build("threads.c", "-fsanitize=address", "-DOWN_OPTIONS")
    script = 'export ASAN_OPTIONS=exitcode=7; "$0" && "$0" overflow'
    assert programs.same("sh", "-c", script, program, status=7) == "ranks = 1\n" * 2


def test_a_sanitizer_that_the_user_preloads(programs):
    plugin = programs.build("threads.c", "-fsanitize=address", name="plugin.so")
    variables = {"LD_PRELOAD": runtime("libasan.so")}
    assert programs.same(programs.build("threads.c"), env=variables) == "ranks = 1\n"
    variables["ASAN_OPTIONS"] = "detect_leaks=0"  # Python leaks
    script = "import ctypes, sys; ctypes.CDLL(sys.argv[1]).main(0, None)"
    assert programs.same(sys.executable, "-c", script, plugin, env=variables) == "ranks = 1\n"


def test_the_libraries_need_no_mpi_and_no_recent_glibc():
    """They are also loaded into the shells and containers that a rank starts."""
    for library in (world_probe(), inside.library(), library_for([sys.executable])):
        needed = succeeded(run(tool("nm"), "--dynamic", "--undefined-only", library)).stdout
        assert "dlsym" in needed
        assert not re.search(r"MPI|ompi_|__isoc23|GLIBC_2\.(1[89]|[23]\d)", needed)


def test_a_static_program(programs):
    assert programs.same(programs.build("threads.c", "-static", "-pthread")) == "ranks = 1\n"


@pytest.mark.parametrize("flags", [[], ["-Wl,-z,now"], ["-pg"], ["-Wl,--hash-style=sysv"]])
def test_a_program_that_looks_for_mpi_finds_none(programs, flags, monkeypatch):
    monkeypatch.chdir(programs.folder)  # gprof writes there
    program = programs.build("optional.c", "-fPIE", "-pie", *flags, "-ldl")
    assert programs.same(program) == "weak 0 0 0, dlsym 0 0\n"


def test_a_plugin_that_looks_for_mpi_finds_none(programs):
    plugin = programs.build("optional.c", "-ldl", name="plugin.so")
    assert programs.same(sys.executable, "-c", CALL_MAIN, plugin) == "weak 0 0 0, dlsym 0 0\n"


@pytest.mark.parametrize("name", ["program", "plugin.so"])
def test_code_that_looks_for_mpi_finds_the_one_that_is_loaded(programs, name):
    linked = programs.build("threads.c", "-DWITH_MPI", "-Dmain=other", name="uses.so", mpi=True)
    built = programs.build("optional.c", "-Wl,--no-as-needed", linked, "-ldl", name=name)
    command = [built] if name == "program" else [sys.executable, "-c", CALL_MAIN, built]
    assert programs.same(*command, ranks=1) == "weak 1 1 0, dlsym 1 1\n"
    assert [path.read_text() for path in programs.folder.glob("*.world")] == ["1 0\n"]


def test_serial_stubs_in_the_program_in_a_library_and_in_a_plugin(programs):
    stubs = programs.build("stubs.c", "-DPART=1", name="libserial.so")
    plugin = programs.build("stubs.c", "-DPART=2", stubs, name="plugin.so")
    for command in (
        [programs.build("stubs.c", "-DPART=3", "-rdynamic", name="whole")],
        [programs.build("stubs.c", "-DPART=2", stubs)],
        [sys.executable, "-c", CALL_MAIN, plugin],
    ):
        assert programs.same(*command) == "double sum world 7\n"
    assert not list(programs.folder.glob("*.world"))


def test_one_plugin_has_stubs_and_another_has_mpi(programs):
    stubs = programs.build("stubs.c", "-DPART=3", name="serial.so")
    parallel = programs.build("threads.c", "-DWITH_MPI", name="parallel.so", mpi=True)
    script = """if True:
        import ctypes, sys
        serial, parallel = map(ctypes.CDLL, sys.argv[1:])
        sys.exit(serial.main() or parallel.main(0, None) or serial.main())
    """
    printed = programs.same(sys.executable, "-c", script, stubs, parallel, ranks=1)
    assert printed == "double sum world 7\nranks = 1\ndouble sum world 7\n"
    assert programs.saw_mpi(ranks=1)


def test_a_private_mpi_whose_library_has_another_name(programs):
    """The loader keeps the name under which a library was first opened."""
    plugin = programs.build("threads.c", "-DWITH_MPI", name="plugin.so", mpi=True)
    library = linked_mpi([str(plugin)], {"PATH": ""})
    (folder := programs.folder / "lib").mkdir()
    for neighbour in library.resolve().parent.iterdir():  # it finds them by a relative path
        (folder / neighbour.name).symlink_to(neighbour)
    (folder / "vendor.so").symlink_to(library)
    script = """if True:
        import ctypes, sys
        ctypes.CDLL(sys.argv[1]), ctypes.CDLL(sys.argv[2]).main(0, None)
    """
    command = [sys.executable, "-c", script, folder / "vendor.so", plugin]
    assert programs.same(*command, ranks=2) == "ranks = 2\n" * 2
    assert programs.saw_mpi(ranks=2)


def test_a_program_with_its_own_mpi_init_that_starts_other_programs(programs):
    source = programs.folder / "own.c"
    source.write_text(
        """#include <mpi.h>
        #include <stdlib.h>
        int MPI_Init(int *argc, char ***argv) {
            return system("echo a child | cat") || PMPI_Init(argc, argv);
        }"""
    )
    program = programs.build("threads.c", "-DWITH_MPI", source, mpi=True)
    assert programs.same(program, ranks=1) == "a child\nranks = 1\n"
    assert programs.saw_mpi(ranks=1)


def test_the_users_openmp_tool_is_not_displaced(programs):
    source = programs.folder / "runtime.c"
    source.write_text(
        """#include <stdio.h>
        void *ompt_start_tool(unsigned, const char *);
        #ifdef TOOL
        void *ompt_start_tool(unsigned version, const char *runtime) { return "the user's"; }
        #else
        int main(void) { return puts(ompt_start_tool(201611, "")) < 0; }
        #endif"""
    )
    users = programs.build(source, "-DTOOL", name="libtool.so")
    assert programs.same(programs.build(source, users)) == "the user's\n"


@pytest.mark.slow
def test_a_study_of_a_sanitized_program_under_each_policy(study):
    runtime("libasan.so")
    Programs(study.folder).build("threads.c", "-DWITH_MPI", "-fsanitize=address", mpi=True)
    study.script("job", f'export ASAN_OPTIONS="{ASAN_OPTIONS}"; sleep 0.1; ./program')
    program = {"run": "./job", "ranks": 2, "oversubscribe": True}
    program |= {"check": "ranks = 2", "knobs": {"wait": ["stock", "lowpower"]}}
    launches = study.configure(programs={"p": program}, repeats=ONCE | {"profile": 1}).measure()
    assert {(row["phase"], row["status"], row["reason"]) for row in launches} == {
        ("measure", "ok", None),
        ("profile", "ok", None),
    }
    pasted = next(case["command"] for case in study.rows("cases") if case["wait"] == "lowpower")
    assert "ranks = 2" in succeeded(run("sh", "-c", pasted, cwd=study.folder)).stdout
