"""The options of sbatch, srun and mpirun: how they are spelled, and what each is about."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from joulefront.schedulers.slurm.scripts.source import ScriptText, TextEdit
from joulefront.schedulers.slurm.scripts.words import UNKNOWN, ShellWord, joined

# `n,ntasks=` is -n or --ntasks with a value. `nice?` may have a value, attached to it.
_SLURM = """
A,account= acctg-freq= bb= bbf= b,begin= D,chdir= cluster-constraint= M,clusters= cluster= comment=
C,constraint= container= container-id= contiguous S,core-spec= cores-per-socket= cpu-freq=
cpus-per-gpu= c,cpus-per-task= deadline= delay-boot= d,dependency= m,distribution= e,error=
x,exclude= exclusive? export= extra= B,extra-node-info= gid= gpu-bind= gpu-freq= G,gpus=
gpus-per-node= gpus-per-socket= gpus-per-task= gres= gres-flags= h,help hint= H,hold i,input=
J,job-name= L,licenses= mail-type= mail-user= mcs-label= mem= mem-bind= mem-per-cpu= mem-per-gpu=
mincpus= network= nice? k,no-kill? F,nodefile= w,nodelist= N,nodes= n,ntasks= ntasks-per-core=
ntasks-per-gpu= ntasks-per-node= ntasks-per-socket= tasks-per-node= oom-kill-step? open-mode=
o,output= O,overcommit s,oversubscribe p,partition= power= prefer= priority= profile= propagate?
q,qos= Q,quiet reboot reservation= resv-ports? segment= signal= sockets-per-node= spread-job
switches= test-only thread-spec= threads-per-core= t,time= time-min= tmp= tres-bind= tres-per-task=
uid= usage use-min-nodes v,verbose V,version wckey= x11?
"""
_SBATCH = """
a,array= batch= export-file= get-user-env? ignore-pbs kill-on-invalid-dep= no-requeue parsable
requeue? stepmgr W,wait wait-all-nodes= workdir= wrap=
"""
_SRUN = """
accel-bind= bcast? bcast-exclude= compress? cpu-bind= cpu_bind= mem_bind= X,disable-status epilog=
exact het-group= pack-group= I,immediate? jobid= K,kill-on-bad-exit? l,label mpi= msg-timeout=
multi-prog Z,no-allocate overlap E,preserve-env prolog= pty? quit-on-interrupt r,relative=
send-libs? slurmd-debug= task-epilog= task-prolog= T,threads= u,unbuffered W,wait= whole
"""
# The options of Open MPI, Hydra and PALS by their number of values. One dash does as well as two.
_MPIRUN = {
    0: """allow-run-as-root oversubscribe nooversubscribe use-hwthread-cpus report-bindings v
    verbose q quiet display-map display-allocation display-devel-map tag-output timestamp-output
    merge-stderr-to-stdout bynode byslot bycore bysocket bind-to-core bind-to-socket bind-to-none
    pernode nolocal l prepend-rank print-rank-map genvall genvnone envall envnone ordered-output
    enable-recovery noprefix no-transfer label line-buffer check-mpi check_mpi trace aps
    version V help h info""",
    1: """n np c N npernode ppn perhost rr grr npersocket map-by bind-to rank-by cpus-per-proc
    cpus-per-rank cpu-set cpu-list rankfile rf binding cpu-bind mem-bind membind d depth H host
    hosts hostfile machinefile machine f default-hostfile x wdir wd path prefix output-filename
    output outfile-pattern errfile-pattern stdin timeout tune am launcher launcher-exec bootstrap
    bootstrap-exec rmk iface genvlist envlist display app configfile gpus-per-proc gtool""",
    2: "mca gmca omca pmixmca prtemca genv env",
}
_SAME = {
    "tasks-per-node": "ntasks-per-node",
    "cpu_bind": "cpu-bind",
    "mem_bind": "mem-bind",
    "workdir": "chdir",
    "cluster": "clusters",
    "pack-group": "het-group",
}
# An option of mpirun goes by the name of the one of srun that does the same.
_MPIRUN_SAME = {
    **dict.fromkeys(["n", "np", "c"], "ntasks"),
    **dict.fromkeys(["N", "npernode", "ppn", "perhost", "grr"], "ntasks-per-node"),
    **dict.fromkeys(["cpus-per-proc", "cpus-per-rank", "d", "depth"], "cpus-per-task"),
    **dict.fromkeys(["H", "host", "hosts"], "nodelist"),
    **dict.fromkeys(["hostfile", "machinefile", "machine", "f", "default-hostfile"], "nodefile"),
    **dict.fromkeys(["app", "configfile"], "multi-prog"),
    **dict.fromkeys(["wdir", "wd"], "chdir"),
    "npersocket": "ntasks-per-socket",
    "rf": "rankfile",
    "output": "output-format",
}
_MPIRUN_VALUES = {name: count for count, names in _MPIRUN.items() for name in names.split()}


def names(text: str) -> frozenset[str]:
    return frozenset(text.split())


GPU_COUNTS = names("gres gpus gpus-per-node gpus-per-task gpus-per-socket")
LAYOUT = GPU_COUNTS | names(
    """nodes ntasks ntasks-per-node ntasks-per-socket ntasks-per-gpu cpus-per-task cpus-per-gpu
    mincpus sockets-per-node cores-per-socket extra-node-info nodelist nodefile overcommit pernode
    tres-per-task"""
)
BINDING = names(
    """cpu-bind hint distribution threads-per-core ntasks-per-core map-by bind-to rank-by cpu-set
    cpu-list rankfile binding use-hwthread-cpus bynode byslot bycore bysocket bind-to-core
    bind-to-socket bind-to-none"""
)
CLOCKS = names("cpu-freq gpu-freq")
MEMORY = names("mem mem-per-cpu mem-per-gpu")


@dataclass(frozen=True, eq=False)
class ParsedOption:
    name: str  # the long name, in full
    words: tuple[ShellWord, ...]
    value: ShellWord
    is_alone: bool = True  # and not one of several letters, as in `-ln4`

    @property
    def start(self) -> int:
        return self.words[0].span.start

    @property
    def shown(self) -> str:
        return " ".join(word.shown for word in self.words)

    def removal(self, source: ScriptText) -> list[TextEdit]:
        """The edits that take the option out, with the space in front of it."""
        spans = [span for word in self.words for span in word.spans()]
        if not self.is_alone or not all(word.spans() for word in self.words):
            raise source.refusal(self.start, f"`{self.shown}` must go, but cannot be taken out")
        edits = []
        for start, end in spans:
            front = source.text[:start].rstrip(" \t")
            if front.endswith("\\\n"):
                front = front[:-2].rstrip(" \t")
            edits.append(TextEdit(len(front), end, ""))
        return edits


def last(options: Iterable[ParsedOption], name: str) -> ParsedOption | None:
    """The option that counts, which is the last of its name."""
    return next((each for each in reversed(list(options)) if each.name == name), None)


def _table(command: str) -> tuple[dict[str, str], dict[str, str]]:
    """The long name of each letter, and for each long name its mark: `=`, `?` or none."""
    entries = re.findall(
        r"(?:(\w),)?([\w-]+)([=?]?)", _SLURM + (_SRUN if command == "srun" else _SBATCH)
    )
    return {short: name for short, name, _ in entries if short}, {n: m for _, n, m in entries}


def slurm_options(
    command: str, words: Sequence[ShellWord], source: ScriptText
) -> tuple[list[ParsedOption], list[ShellWord]]:
    """Split words as getopt does for sbatch or srun, into options and the rest."""
    letters, marks = _table(command)
    options: list[ParsedOption] = []
    rest = list(words)

    def add(name: str, word: ShellWord, value: ShellWord | None, is_alone: bool = True) -> None:
        own = [word]
        if value is None and marks.get(name) == "=":
            if not rest:
                raise source.refusal(word.span.start, f"`{word.shown}` needs a value")
            own.append(value := rest.pop(0))
        options.append(
            ParsedOption(_SAME.get(name, name), tuple(own), value or ShellWord(), is_alone)
        )

    while rest and rest[0].text.startswith("-") and rest[0].text != "-":
        word = rest.pop(0)
        if word.text == "--":
            break
        if word.text.startswith("--"):
            name, equals, _ = word.text[2:].partition("=")
            fitting = [name] if name in marks else [each for each in marks if each.startswith(name)]
            if len({_SAME.get(each, each) for each in fitting}) > 1:
                cause = f"`--{name}` may mean --{' or --'.join(fitting)}. Write it in full"
                raise source.refusal(word.span.start, cause)
            # A site's plugins add options. One without `=` may or may not take the next word.
            is_open = not fitting and not equals and rest and not rest[0].text.startswith("-")
            if UNKNOWN in name or is_open:
                raise _not_known(command, word, source)
            add(fitting[0] if fitting else name, word, word.part(len(name) + 3) if equals else None)
            continue
        for at, letter in enumerate(word.text[1:], start=2):
            if letter not in letters:
                raise source.refusal(word.span.start, f"{command} has no option `{word.shown}`")
            has_value = marks[letters[letter]] and word.text[at:]
            is_alone = at == 2 and bool(has_value or len(word.text) == 2)
            add(letters[letter], word, word.part(at) if has_value else None, is_alone)
            if has_value:
                break
    return options, rest


def mpirun_options(
    words: Sequence[ShellWord], source: ScriptText
) -> tuple[list[ParsedOption], list[ShellWord]]:
    options: list[ParsedOption] = []
    rest = list(words)
    while rest and rest[0].text.startswith("-"):
        word = rest.pop(0)
        if word.text == "--":
            break
        spelled, equals, _ = word.text.partition("=")
        name = spelled.lstrip("-")
        if found := re.fullmatch(r"(-np?)\d+", word.text):
            options.append(ParsedOption("ntasks", (word,), word.part(len(found[1]))))
            continue
        if equals:
            value = word.part(len(spelled) + 1)
            options.append(ParsedOption(_MPIRUN_SAME.get(name, name), (word,), value))
            continue
        if name not in _MPIRUN_VALUES and not (rest and rest[0].text.startswith("-")):
            raise _not_known("mpirun", word, source)
        count = _MPIRUN_VALUES.get(name, 0)
        if name in ("genv", "env") and rest and "=" in rest[0].text:
            count = 1
        if len(rest) < count:
            raise source.refusal(word.span.start, f"`{word.shown}` needs a value")
        values, rest = rest[:count], rest[count:]
        options.append(
            ParsedOption(_MPIRUN_SAME.get(name, name), (word, *values), joined(values[-1:]))
        )
    return options, rest


def _not_known(command: str, word: ShellWord, source: ScriptText) -> Exception:
    return source.refusal(
        word.span.start,
        f"`{word.shown}` is no known option of {command}, so it cannot be told whether the next "
        "word is its value. Join a value to it with `=`, or put another option after it",
    )
