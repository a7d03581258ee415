"""Where sacct's output comes from: a saved file, or sacct itself."""

import codecs
import gzip
import io
import itertools
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from datetime import datetime
from pathlib import Path
from typing import IO, Any

from joulefront.errors import BadInput, naming_file
from joulefront.inputs.text import decode
from joulefront.schedulers.slurm import commands
from joulefront.schedulers.slurm.history import from_json, rows, values
from joulefront.schedulers.slurm.history.attempts import History, attempts
from joulefront.schedulers.slurm.sacct import is_inflated
from joulefront.units import counted

PIECE_BYTES = 16 * 2**20  # a file is never in memory whole
# State is last, so that a line break in a name leaves no line with all the cells.
FIELDS = (
    "JobID,JobName,User,Cluster,Partition,Submit,Start,End,ElapsedRaw,Timelimit,NNodes,AllocCPUS,"
    "TotalCPU,ConsumedEnergyRaw,AllocTRES,NodeList,WorkDir,SubmitLine,State"
)
_SEPARATOR = "\x1f~\x1e"
_JSON = re.compile(r'^\{\s*"', re.MULTILINE)


def _texts(file: IO[bytes], source: str) -> Iterator[str]:
    data = file.read(PIECE_BYTES)
    encoding = json.detect_encoding(data)
    if encoding.startswith("utf-8") and b"\0" in data:
        raise BadInput(f"{source}: not a text file")
    if len(data) < PIECE_BYTES:
        with suppress(BadInput):  # sacct cuts a long name even in the middle of a letter
            yield decode(data, source)
            return
    decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(encoding)("replace"), True)
    while data:
        yield decoder.decode(data)
        data = file.read(PIECE_BYTES)


def _history(file: IO[bytes], source: str) -> History:
    texts, skipped = _texts(file, source), list[int]()
    if not (first := next(texts, "")).strip():
        raise BadInput(f"{source}: the file is empty")
    if found := _JSON.search(first, 0, 10_000):
        parts = iter([from_json.split(first[found.start() :] + "".join(texts), source)])
    else:
        parts = rows.split(itertools.chain([first], texts), source, skipped)
    start, notes = next(parts), list[str]()
    id_heading = start.columns["id"].heading if "id" in start.columns else ""
    frames = (values.frame(part, source, skipped) for part in itertools.chain([start], parts))
    table = attempts(frames, id_heading, notes)
    if skipped:
        count = counted(len(skipped), "line")
        notes.insert(0, f"Left out, as they are no whole row: {count}, from line {min(skipped)}.")
    return History(source, table, notes)


def read_history(path: Path) -> History:
    """The jobs in a file, which may be compressed with gzip. `-` is the standard input."""
    source = "the standard input" if str(path) == "-" else str(path)
    with naming_file(source), ExitStack() as stack:
        opener: Any = gzip.open if path.suffix == ".gz" else open
        file = sys.stdin.buffer if str(path) == "-" else stack.enter_context(opener(path, "rb"))
        try:
            history = _history(file, source)
        except (EOFError, zlib.error):
            raise BadInput(f"{source}: the compressed file is damaged or cut short") from None
    if history.attempts.empty:
        raise BadInput(" ".join([f"{source}: there is no job below the header.", *history.notes]))
    return history


def ask_history(since: datetime, users: str | None, account: str | None) -> History:
    """Ask sacct. `users` is a list with commas, or `all`; None is whoever asks."""
    if not shutil.which("sacct"):
        raise BadInput(
            "sacct is not on PATH. Run this on the cluster, or give sacct's saved output"
        )
    known = commands.ask("sacct", "--helpformat").split()
    fields = ",".join(name for name in FIELDS.split(",") if name in known)  # older ones lack some
    command = ["sacct", "--duplicates", "--parsable2", f"--delimiter={_SEPARATOR}"]
    command += [f"--starttime={since:%Y-%m-%dT%H:%M:%S}", "--endtime=now", f"--format={fields}"]
    command += ["--allusers" if users == "all" else f"--user={users or os.getuid()}"]
    command += [f"--accounts={account}"] if account else []
    environment = {k: v for k, v in os.environ.items() if not k.startswith("SACCT_")}
    environment.pop("SLURM_TIME_FORMAT", None)
    with tempfile.TemporaryFile() as file:
        done = subprocess.run(
            command, stdin=subprocess.DEVNULL, stdout=file, stderr=subprocess.PIPE, env=environment
        )
        said = commands.complaint(done.stderr.decode(errors="replace"))
        if done.returncode or "sacct: error:" in said:  # it can fail with the status 0
            raise commands.SlurmError(f"sacct failed: {said or f'status {done.returncode}'}")
        file.seek(0)
        history = _history(file, "sacct")
    with suppress(commands.SlurmError):
        for member in sorted(commands.members(), key=lambda each: -each.cpus):
            history.node_cpus[member.partition] = member.cpus  # the smallest node comes last
        config = commands.settings()
        if is_inflated(config.get("AcctGatherEnergyType", ""), config.get("SLURM_VERSION", "")):
            history.notes.append(
                "The measured energy may be too high: before 25.05, Slurm's RAPL plugin counts "
                "the memory of many Xeons four times over."
            )
    return history
