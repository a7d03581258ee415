"""The study that `validate.kills` kills, and what must hold of it. Its knob is a plain file."""

import os
import shutil
import subprocess
import sys
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import yaml

from joulefront.store.journal import Journal
from joulefront.store.parquet import read_table
from joulefront.store.records import Launch

_LAUNCHES, _PROFILED, _CASES = 4, 2, 3
_PROGRAM = {
    "build": 'echo build 0 >> "$KILLS_LOG"; {mpicc} kills_program.c -o {build}/work',
    "metrics": {"token": r"token (\d+)"},
}
_CONFIG = {
    "programs": {
        "plain": _PROGRAM | {"run": "{build}/work plain", "knobs": {"cpu_mhz": [1200, 2400]}},
        "mpi": _PROGRAM | {"run": "{build}/work mpi", "ranks": 2, "oversubscribe": True},
    },
    "repeats": {"min": _LAUNCHES, "max": _LAUNCHES, "profile": _PROFILED},
    "energy": {"sysfs": "sys"},
}
_MARK = "JOULEFRONT_KILLS"  # in the environment of all that a run starts


class Study:
    def __init__(self, folder: Path) -> None:
        self.folder, self._output = folder, folder / "output.txt"
        self._write("config/config.yaml", yaml.safe_dump(_CONFIG))
        self._log = folder.with_suffix(".log")  # launches cannot write into the study's folder
        self._log.touch()
        shutil.copy(Path(__file__).with_name("kills_program.c"), folder)
        for cpu in os.sched_getaffinity(0):
            self._write_policy(cpu)
        self._settings = self._read_settings()
        self._launches: list[Launch] = []
        self._unrecorded = self._events_before = 0

    def _write(self, name: str, content: object) -> None:
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_text(f"{content}\n")

    def _write_policy(self, cpu: int) -> None:
        files = {"affected_cpus": cpu, "related_cpus": cpu, "scaling_driver": "intel_pstate"}
        files["scaling_governor"] = "powersave"
        for kind in ("cpuinfo", "scaling"):
            files |= {f"{kind}_min_freq": 800_000, f"{kind}_max_freq": 3_500_000}
        for name, value in files.items():
            self._write(f"sys/devices/system/cpu/cpufreq/policy{cpu}/{name}", value)

    def _read_settings(self) -> dict[Path, str]:
        return {path: path.read_text().strip() for path in self.folder.glob("sys/**/scaling_*")}

    def is_turned(self) -> bool:
        return self._read_settings() != self._settings

    def start(self, arguments: str) -> subprocess.Popen[bytes]:
        self._events_before, self._started = len(self._events()), time.time()
        with self._output.open("w") as output:
            return subprocess.Popen(
                [sys.executable, "-m", "joulefront", *arguments.split()],
                cwd=self.folder,
                env=os.environ | {_MARK: str(self.folder), "KILLS_LOG": str(self._log)},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )

    def output(self) -> str:
        return self._output.read_text(errors="replace")

    def _events(self) -> list[list[str]]:
        return [line.split() for line in self._log.read_text().splitlines() if line]

    def has_reached(self, stage: str) -> bool:
        """Since the last start: an event of the program's log, or a rule's log."""
        if stage == "knob":
            return self.is_turned()
        events = (event[0] for event in self._events()[self._events_before :])
        log = self.folder / f"results/logs/{stage}.log"
        with suppress(FileNotFoundError):
            return log.stat().st_mtime > self._started
        return stage == "start" or stage in events

    def processes(self) -> dict[int, str]:
        """All that this study has started and that still lives, by id."""
        found, mark = {}, os.fsencode(f"{_MARK}={self.folder}")
        for folder in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                if mark in (folder / "environ").read_bytes().split(b"\0"):
                    found[int(folder.name)] = (folder / "comm").read_text().strip()
        return found

    def faults(self, kills: int) -> list[str]:
        """Once all has ended. A launch may end in the very moment of a kill, before its record."""
        before, journal = self._launches, Journal(self.folder / "results")
        self._launches = [each for _, each in journal.records() if isinstance(each, Launch)]
        tokens = Counter(value for each in self._launches for _, value, _ in each.reading.metrics)
        sound = (each for each in self._launches if each.outcome == "ok" and each.phase != "build")
        ended = {float(token) for event, token in self._events() if event == "end"}
        unrecorded, self._unrecorded = self._unrecorded, len(ended - tokens.keys())
        checks = {
            "a recorded launch is gone": self._launches[: len(before)] != before,
            "a finished launch has no record": self._unrecorded > unrecorded + kills,
            "a launch is recorded twice": max(tokens.values(), default=0) > 1,
            "an unfinished launch counts": any(
                not ended & {value for _, value, _ in each.reading.metrics} for each in sound
            ),
            "the knob stays turned": self.is_turned(),
            "a traceback": "Traceback" in self.output(),
        }
        return [fault for fault, is_so in checks.items() if is_so]

    def faults_of_the_results(self, status: int) -> list[str]:
        """A case whose own process was killed may have failed. The others lack nothing."""
        results = self.folder / "results"
        rows, cases = (
            read_table(results / f"tables/{name}.parquet").to_pylist()
            for name in ("launches", "cases")
        )
        counts = Counter((row["case_id"], row["phase"]) for row in rows)
        has_failures = any(row["status"] != "ok" for row in rows)
        found = [(case["n"], counts[case["case_id"], "profile"]) for case in cases]
        usable = {case["program"] for case in cases if case["status"] == "ok"}
        checks = {
            f"exit status {status}": status != any(case["program"] not in usable for case in cases),
            "the tables are not the journal's": [row["launch_id"] for row in rows]
            != [each.launch_id for each in self._launches],
            f"the cases have {found} measured and profiled launches": (
                any((n or 0) > _LAUNCHES or profiled > _PROFILED for n, profiled in found)
                if has_failures
                else [n for n, _ in found] != [_LAUNCHES] * _CASES
                or {profiled for _, profiled in found} - {0} != {_PROFILED}
            ),
            "there is no report": not (results / "report.html").exists(),
            "a half-written file is left": any(results.glob("**/.????????????.*")),
        }
        return [fault for fault, is_so in checks.items() if is_so]
