"""What is asked of a known code, and what it can tell about one run."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from joulefront.tune.input_files import InputFiles, NotSure, shown


@dataclass(frozen=True)
class ProgramCall:
    """A program's command, without its launcher and with the variables expanded."""

    words: Sequence[str]
    start: int = 0  # the word that is the code's executable; those before it only start that
    stdin: str | None = None
    files: InputFiles = field(default_factory=InputFiles)
    variables: Mapping[str, str] = field(default_factory=dict)
    has_launcher: bool = False
    ranks: int = 0  # that the launcher is asked for; 0 if that is not stated

    def place_of(self, *options: str) -> int | None:
        """The index of the last of these options."""
        places = range(len(self.words) - 1, self.start, -1)
        return next((index for index in places if self.words[index] in options), None)

    def value_of(self, *options: str) -> str | None:
        index = self.place_of(*options)
        return None if index is None or index + 1 == len(self.words) else self.words[index + 1]

    def count_of(self, *options: str) -> int:
        """0 if the option is absent or has no plain number."""
        value = self.value_of(*options) or ""
        return int(value) if value.isdecimal() else 0


@dataclass
class RunFacts:
    """What the command and the input of one run state."""

    code: str = ""  # its name in `config.progress.CODES`; empty for any other program
    title: str = ""
    steps: int | None = None
    steps_source: str = ""  # where they are stated; without steps, why they are not known
    log: str | None = None  # the file with its progress, where that is none of the usual ones
    lacks_progress: str = ""  # why it prints too few progress lines to be stopped early
    metrics: dict[str, str] = field(default_factory=dict)
    stops_after_s: float | None = None  # it runs for a fixed time, and has `metrics` as its rate
    time_word: int | None = None  # the word that gives that time, in hours
    work: float | None = None  # of all its steps, in the rate's unit of work
    uses_mpi: bool | None = None  # None: its executable must tell
    uses_threads: bool | None = None
    uses_gpus: bool = False
    takes_idle_cores: bool = False  # for threads, where nothing says how many it has
    ranks: int | None = None  # that the input demands
    threads: int | None = None  # that the command or the input asks for
    # Why a count must stay as it is today. Each is empty if the count may change.
    keeps_ranks: str = ""
    keeps_threads: str = ""
    keeps_ranks_per_node: str = ""
    own_ranks: "ThreadRanks | None" = None
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class ThreadRanks:
    """A program that starts its ranks as threads of one process, as `gmx mdrun` does."""

    ranks: int  # as typed; 0 leaves it to the program
    threads: int  # of each rank, likewise
    words: Sequence[int]  # the options and values that give the counts


def whole_number(text: str, what: str) -> int:
    if not text.removeprefix("+").isdecimal():
        raise NotSure(f"{what} is '{shown(text)[:60]}', which is no plain number")
    return int(text)
