"""Awkward but ordinary bash. What a study would run is compared with what bash runs."""

import pytest

from bash_oracle import assert_same_launch, job_variables
from joulefront.errors import BadInput
from joulefront.machine.layout import Layout

HEAD = "#!/bin/bash\n#SBATCH -N 2 -n 8\n#SBATCH -c 4\n"  # the body starts on line 4
# Each has 8 ranks of 4 threads. A number names the launch's line.
BODIES = {
    "time": "time srun app x",
    "gnu time": "command -v srun\nnice -n 1 timeout -s KILL 1h env SETTING=1 srun app x",
    "exec": "exec srun app 'a b' \"c $HOME\"",
    "continued": "srun \\\n  -n 8 \\\n  --mpi=pmix \\\n  app -in \\\n  x # why",
    "and": "mkdir d && cd d && srun app x > out 2>&1 || exit 1\nprepare after",
    "or exit": "mkdir -p d; cd d || exit 1; srun app x; echo done",
    "background": "srun app x &\npid=$!\nwait $pid",
    "tee": "srun app x 2>&1 | tee log | grep -v step",
    "fed": "echo 1 2 | srun app x",
    "here-document": "N=3\nsrun app <<EOF > out\nrun $N\nsrun other\nEOF\necho done",
    "quoted here-document": "srun app <<-'EOF' | tee out\n\trun $N\n\tEOF",
    "made input": "cat > in <<EOF\nsrun not this\n#SBATCH -n 3\nEOF\nsrun app < in",
    "made on the line": "cat > in <<EOF && srun app < in\nsteps 5\nEOF",
    "pipeline ahead": "echo a | sort | uniq\n\\cp test_calc.in x\nsrun app < x",
    "launcher in a variable": 'MPI="mpirun -np 8 --bind-to core"\nEXE=app\n$MPI $EXE x',
    "all in a variable": 'CMD="srun -n 8 app -ntomp 4 $HOME/x"\necho $CMD\n$CMD > out',
    "eval": 'CMD="srun -n 8 app -ntomp 4"\neval "$CMD"',
    "array": 'RUN=(srun -n 8)\nARGS=(-i "a b")\nARGS+=(-ntomp 4)\n"${RUN[@]}" app "${ARGS[@]}"',
    "options in a variable": 'OPTS="-n 8"\nOPTS+=" -c 4"\nsrun $OPTS app x',
    "variables": "NP=8 NT=4\nexport OMP_NUM_THREADS=$NT\nmpirun -np $NP app -p $NP -t $NT",
    "expr": "NP=`expr $SLURM_NNODES \\* 4`\nmpirun --version\nmpirun -np $NP app -p $NP",
    "serial preparation": ("srun -n 1 prepare x\nprepare y\nsrun app x", 6),
    "product": "mpirun -np $((SLURM_NNODES * 4)) app x",
    "defaults": "NP=${NP:-8}\nexport OMP_NUM_THREADS=${SLURM_CPUS_PER_TASK:-1}\nmpiexec -n $NP app",
    "which": "$(which mpirun) -np $SLURM_NTASKS app x",
    "test of threads": 'if [ -n "$SLURM_CPUS_PER_TASK" ]; then\n'
    " t=$SLURM_CPUS_PER_TASK\nelse\n t=1\nfi\n"
    "export OMP_NUM_THREADS=$t\nsrun app -ntomp $t",
    "assignment in front": "OMP_NUM_THREADS=4 SETTING='a b' srun app x",
    "staging": "srun -N2 -n2 mkdir -p d\nsrun hostname | sort > hosts\n"
    "h=$(srun hostname)\nsrun app x",
    "failing test ahead": "[ -f old ] && rm old\nsrun app x",
    "no thread left": "(( n = SLURM_CPUS_PER_TASK - 4 ))\nsrun app x",
    "if": "if [ ! -f done ]; then\n  A=1\n  srun app $A\n  touch done\nfi",
    "condition": "if ! srun app x; then echo failed; exit 1; fi",
    "else": ("if [ -f cpt ]; then\n srun app -cpi\nelif false; then :\nelse\n srun app new\nfi", 8),
    "case": ("m=$(echo b)\ncase $m in\n a) srun app a;;\n b|c) X=2; srun app $X;;\nesac", 7),
    "function": 'go() {\n  local f=$1\n  [ -n "$f" ] || return 1\n'
    '  srun app "$f" "${@}"\n}\ngo in "a b"',
    "main": 'set -euo pipefail\nmain() {\n mkdir d\n cd d\n srun app x\n}\nmain "$@"',
    "subshell": "(\n  mkdir d; cd d\n  time { srun app x; } 2> t\n)",
    "loop": ("for t in 300 310; do\n  mkdir $t\n  cd $t\n  srun app $t\n  cd ..\ndone", 7),
    "counting loop": ("for ((i = 1; i < 3; i++))\ndo\n  srun app $i\ndone", 6),
    "reading loop": ("seq 3 > l\nwhile read -r n; do\n  srun app $n < /dev/null\ndone < l", 6),
    "first of two": ("srun app first\nsrun app second", 4),
    "workers": "srun app +ppn 3 x",
    "kokkos": "srun app -k on t 4 -pk omp 4",
    "not ASCII": "# größer → schneller\nexport SETTING=å\nsrun -n8 app é",
}


def launch_of(started):
    return next(each for each in started if "app" in each.arguments)


@pytest.mark.parametrize("name", BODIES)
def test_the_measured_and_the_rewritten_launch_are_what_bash_runs(name, read, bash):
    body, line = BODIES[name] if isinstance(BODIES[name], tuple) else (BODIES[name], None)
    text = f"{HEAD}{body}\n"
    script = read(text, line=line)
    assert (script.layout.nodes, script.layout.ranks, script.layout.threads) == (2, 8, 4)
    original, measured = bash.job(text), bash.measure(script)
    assert_same_launch(launch_of(original), measured[-1])
    assert measured[-1].arguments[0] == "app"
    assert measured[:-1] == original[: original.index(launch_of(original))]
    assert script.rewritten(Layout(2, 8, 4)) == text

    new = Layout(3, 6, 7)
    changed = script.rewritten(new)
    launched = launch_of(bash.job(changed))
    assert_same_launch(launched, bash.measure(script, new)[-1])
    assert launched.threads == "7"
    assert not {"8", "4", "-n8"} & set(launched.arguments)
    given = job_variables(changed)
    assert [given[f"SLURM_{n}"] for n in ("NNODES", "NTASKS", "CPUS_PER_TASK")] == ["3", "6", "7"]


@pytest.mark.parametrize(
    ("body", "line", "message"),
    [
        ("srun app a\nsrun app b", None, r"2 launches.*--line N.*\n  line 4: srun app a\n  line 5"),
        ("srun app a\nsrun app b", 5, "line 4: this launch comes before the one on line 5"),
        ("echo\nsrun app", 4, "line 4: there is no launch on this line.*\n  line 5: srun app"),
        ("f() { srun app $1; }\nf a\nf b", None, "2 launches.*\n  line 5: f a\n  line 6: f b"),
        ("for i in 1 2; do\nsrun app $i\ndone", None, "line 5: .* loop on line 4.*--line 5"),
        ("srun app a &\nsrun app b\nwait", 5, "lines 4, 5 run side by side"),
        ("for i in 1 2; do srun app & done; wait", 4, "line 4: .* side by side"),
        ("for i in $(seq 2); do\nsrun app $i &\ndone\nwait", None, "line 5: .* side by side"),
        ("x=$(srun app)", None, "line 4: .* command substitution"),
        ("$MPIRUN app", None, r"line 4: .*`\$\{MPIRUN\}`.* which launcher"),
        ("mpirun $FLAGS app", None, "line 4: .* options or the program"),
        ("mpirun --novel 3 app", None, "line 4: `--novel` is no known option"),
        ("srun --container-image=$IMAGE app", None, "line 4: the value of .* cannot be told"),
        ("mpirun -np 4 app : -np 4 other", None, "line 4: .* several programs"),
        ("srun --multi-prog conf", None, "line 4: .* several programs"),
        ("perf stat mpirun app", None, "line 4: .*`mpirun` is started by `perf`"),
        ("bash -c 'srun app'", None, "line 4: .*`srun` is started by `bash`"),
        ("L=srun\n[ -f x ] && L=mpirun\n$L app", None, "line 6: .* which launcher"),
        ("srun \N{EN DASH}n 8 app", None, "line 4: .* typographic dash"),
        ('srun "$@"', None, "line 4: the launcher is given no program"),
        ("app a\napp b", 5, "line 4: this launch comes before"),
        ("ibrun app", None, "line 4: .* cannot vary `ibrun`"),
        ("eval 'srun app > out'", None, "line 4: .*`eval`"),
        ("IN=$1\nsrun app $IN", None, r"line 4: the launch needs `\$1`"),
        ('A=($(ls))\nsrun app "${A[$N]}"', None, "line 5: the value of .* cannot be told"),
        ("orca in", None, "line 4: the job has 2 nodes, but this line has no srun"),
        ("echo only\nexit\nsrun app", None, "line 6: .* no program to tune"),
        ("if true; then\nsrun app", None, "line 4: this cannot be read as bash"),
        ("srun app <input> -x", None, "line 4: fill in the placeholder `<input>`"),
    ],
)
def test_what_cannot_be_tuned_is_refused_with_its_line(body, line, message, read):
    with pytest.raises(BadInput, match=message):
        read(f"{HEAD}{body}\n", line=line)


def test_another_language_is_refused(read):
    with pytest.raises(BadInput, match="line 1: this is a script for tcsh"):
        read("#!/usr/bin/env tcsh\nsetenv A 1\nsrun app\n")


def test_a_branch_that_would_not_be_taken_is_not_measured(read, bash):
    script = read(f"{HEAD}if [ -f cpt ]; then\nsrun app -cpi\nelse\nsrun app\nfi\n", line=5)
    assert bash.measure(script) == []


def test_nothing_that_belongs_after_the_launch_is_run_before_it(read, bash):
    body = "trap 'prepare late' EXIT\nsbatch job.sh\nprepare early\nsrun app\nprepare after\n"
    script = read(HEAD + body)
    assert [each.arguments for each in bash.measure(script)] == [["early"], ["app"]]
    assert "sbatch" not in script.before
    assert [note[:6] for note in script.notes] == ["Line 6", "Line 4", "Line 5"]
    assert script.other_work == (6, 8)


def test_the_surroundings_of_a_launch_are_told(read):
    script = read(
        "#!/bin/bash -l\n#SBATCH -n 2\nmodule load old\nmodule purge\nml gcc/12 mpi\n"
        "module swap gcc gcc/13\nIN=in.lj\nT=$(date)\ncd $SLURM_SUBMIT_DIR/run\n"
        "A=1 mpirun --mca btl self -x B=2 --bind-to core app -in $IN <in.txt> out.txt\n"
    )
    assert (script.modules, script.folder) == (("mpi", "gcc/13"), "run")
    assert (script.variables, script.is_login_shell) == ({"IN": "in.lj"}, True)
    launch = script.launch
    assert launch.options == ("--mca", "btl", "self", "-x", "B")
    assert (launch.binding_options, launch.layout.bind) == (("--bind-to", "core"), "compact")
    assert launch.assignments == {"A": "1", "B": "2"}
    assert (launch.words, launch.needs_shell) == (("app", "-in", "in.lj"), True)
    assert (launch.stdin, launch.stdout) == ("in.txt", "out.txt")
    assert read(f"{HEAD}cd $SCRATCH\nsrun app\n").folder is None


def test_a_script_gets_its_arguments(read, bash):
    script = read(f'{HEAD}A=$1\nshift\nsrun app "$A" "$1"\n', arguments=["a b", "c"])
    assert bash.measure(script)[-1].arguments == ["app", "a b", "c"]


@pytest.mark.parametrize(
    ("text", "threads"),
    [
        ("#SBATCH -c 6\ncp a b\napp x\nmv x y", 6),
        ("#SBATCH -t 5\napp x | prepare", 1),
        ("#SBATCH --exclusive\napp x", None),
        ("#SBATCH -N1 -n 6\nexport OMP_NUM_THREADS=$SLURM_NTASKS\napp x", 6),
        ("#SBATCH -c 6\nsrun hostname\napp --threads=6", 6),
    ],
)
def test_a_script_without_a_launcher_has_a_launch(text, threads, read, bash):
    script = read(f"#!/bin/bash\n{text}\n")
    assert (script.launch.launcher, script.launch.words[0]) == (None, "app")
    assert (script.layout.ranks, script.layout.threads) == (1, threads)
    changed = script.rewritten(Layout(threads=3))
    assert next(each for each in bash.job(changed) if each.name == "app").threads == "3"
    assert job_variables(changed)["SLURM_CPUS_PER_TASK"] == "3" and "6" not in changed
    with pytest.raises(BadInput, match="no launcher to start 2 ranks"):
        script.rewritten(Layout(ranks=2))


@pytest.mark.parametrize(
    ("command", "fixed"),
    [
        ("interFoam -parallel", "ranks"),
        ("gmx_mpi mdrun -npme 2", "ranks"),
        ("app -in in.$SLURM_NTASKS", "ranks"),
        ("app -t 4", "threads"),  # it may be the threads, or a time
        ("app +ppn 2", "threads"),
        ("app -t 5 -log log.$SLURM_NTASKS", None),
    ],
)
def test_a_count_that_cannot_follow_the_layout_keeps_it_fixed(command, fixed, read):
    script = read(f"{HEAD}srun {command}\n")
    assert [q for q in ("ranks", "threads") if not script.launch.can_vary(q)] == [fixed] * bool(
        fixed
    )
    if fixed:
        with pytest.raises(BadInput, match=f"line 4: .* does not allow 2 {fixed}"):
            script.rewritten(Layout(1, 2, 2))


@pytest.mark.parametrize(("last", "started"), [("", ["app"]), ("A=1", ["app"]), ("cd no", [])])
def test_an_exit_trap_of_a_sourced_file_is_not_run(last, started, read, bash, tmp_path):
    (tmp_path / "traps").write_text("trap 'prepare late' EXIT\n")
    script = read(f"{HEAD}. {tmp_path}/traps\n{last}\nsrun app\n")
    assert [each.arguments[0] for each in bash.measure(script)] == started


@pytest.mark.parametrize(
    "line",
    [
        'ssh login1 "cd run; sbatch job.sh"',
        "ssh login1 /usr/bin/sbatch job.sh",
        "ssh login1 <<END\nsbatch job.sh\nEND",
        "ssh login1 scontrol requeue 7",
    ],
)
def test_a_command_that_submits_through_another_is_left_out(line, read):
    script = read(f"{HEAD}{line}\ncp job.sbatch sbatch.log\nsrun app\n")
    assert "ssh" not in script.before and "cp job.sbatch" in script.before
    assert [note.partition(":")[0] for note in script.notes] == [
        "Line 4 is left out while measuring"
    ]


@pytest.mark.parametrize("launcher", ["mpirun -wdir ", "srun --chdir=", "srun -D "])
def test_a_launcher_may_not_change_the_folder(launcher, read):
    with pytest.raises(BadInput, match=r"line 4: .*with `cd`"):
        read(f"{HEAD}{launcher}/data/run app\n")
    assert read(f"{HEAD}{launcher}$PWD app\n").launch.options == ()


def test_ranks_that_cannot_be_told_are_the_directives_tasks(read):
    body = "NP=$(wc -l < hosts)\nmpirun -np $NP app\n"
    script = read(f"#!/bin/bash\n#SBATCH -N1 -n6\n{body}")
    assert script.layout.ranks == 6
    assert "number of tasks, 6," in script.notes[0]
    assert "mpirun -np 3 app" in script.rewritten(Layout(1, 3))
    with pytest.raises(BadInput, match=r"line 4: .*no directive gives the tasks"):
        read(f"#!/bin/bash\n#SBATCH -N1\n{body}")


@pytest.mark.parametrize(("tasks", "told"), [("3-10:3%2", "3 3 3 9 3"), ("7,1-2", "7 3 1 7 1")])
def test_a_task_of_an_array_gets_the_arrays_variables(tasks, told, read, bash):
    names = " ".join(f"$SLURM_ARRAY_TASK_{name}" for name in ("ID", "COUNT", "MIN", "MAX", "STEP"))
    script = read(f"{HEAD}#SBATCH -a {tasks}\nprepare $SLURM_ARRAY_JOB_ID {names}\nsrun app\n")
    job, *numbers = bash.measure(script)[0].arguments
    assert job.isdigit() and numbers == told.split()
