"""`joulefront doctor --verify` from start to end.

Reference: commands, doctor

The checks of `--verify` that compare figures pass within these limits:

- A sensor reads at least 5% more under load than at rest.
- Two sensors of the same part agree within 15%, and no part reads over 5% more than its whole.
- The lowest clock, or a cap at 60% of the power drawn, slows the load by at least 10%.
- Low-power waiting slows a step by at most 25%, and a waiting rank uses at most 25% of a core.

joulefront's GPU kernels must also agree with NumPy. AMD cards are not checked. A meter that is
named in `config/config.yaml` is checked like a sensor. A launch that hangs is stopped after 90 s.

The exit status is 1 if a check failed, and 130 after Ctrl-C. `--json` prints `cost`, `file`, the
counts `passed`, `failed` and `skipped`, and `checks`. Each check has a `device`, `name`, `state`,
`text` and `cure`, and any `command` for an administrator.
"""

import os
import signal
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from joulefront.config.site import Site
from joulefront.errors import BadInput, JoulefrontError, naming_file
from joulefront.launch.mirror import remove
from joulefront.runner.status_line import StatusLine
from joulefront.verify import bug_report
from joulefront.verify.checks import FAILED, PASSED, REPORT_IT, Check, failed, skipped
from joulefront.verify.section import Section
from joulefront.verify.setting import Setting, launcher_faults, node_kinds
from joulefront.verify.study import ProbeStudy

_TICK_S = 0.5

Show = Callable[[str, list[Check]], None]  # a title, and its checks


@dataclass
class Verification:
    setting: Setting
    folder: Path  # for the studies. The nodes share the current folder, and may share no other
    general: list[Check] = field(default_factory=list)
    sections: list[Section] = field(default_factory=list)
    signal_number: int = 0  # that interrupted it

    @classmethod
    def plan(cls, profile: str | None, sysfs: Path | None, load_s: float) -> "Verification":
        """Writes nothing. A mistake in the profile raises, and a scheduler's fault is a check."""
        setting = Setting.read(profile, sysfs)
        found = cls(setting, Path(f"joulefront-verify-{os.urandom(4).hex()}").absolute())
        try:
            scheduler = setting.scheduler()
            found.general += launcher_faults(scheduler).values()
            for nodes in node_kinds(scheduler, setting, load_s):
                found.sections.append(Section(nodes, setting, found.folder / nodes.device))
            if len(found.sections) == 1:
                where = scheduler.pool("gpu").title
                found.general.append(skipped("GPUs", f"{where} has none"))
        except BadInput:
            raise
        except JoulefrontError as error:
            cure = f"Run it where you submit jobs. If you did: {REPORT_IT.lower()}"
            found.general.append(failed("scheduler", str(error), cure))
        return found

    @property
    def counts(self) -> Counter[str]:
        checks = [*self.general, *(check for each in self.sections for check in each.checks)]
        return Counter(check.state for check in checks)

    @property
    def status(self) -> int:
        if self.signal_number:
            return 128 + self.signal_number
        return 1 if self.counts[FAILED] or not self.counts[PASSED] else 0

    def run(self, show: Show) -> Path:
        """Shows each section as soon as it is over. Returns the file for a bug report."""
        with naming_file(Path.cwd()):
            self.folder.mkdir(mode=0o700)  # the profile may hold a secret
        try:
            with self._noting_signals():
                at_once = any(each.nodes.scheduler.submits for each in self.sections)
                for group in [self.sections] if at_once else [[each] for each in self.sections]:
                    self._run_together(group, show)
                site = self.setting.site.parse(Site)
                return bug_report.write(bug_report.content(site, self.general, self.sections))
        finally:
            remove(self.folder)

    @contextmanager
    def _noting_signals(self) -> Iterator[None]:
        """After a signal, the runs are stopped, and what they had measured is still judged."""

        def note(number: int, _: object) -> None:
            self.signal_number = number

        with ExitStack() as earlier:
            for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
                # The runs inherit an ignored SIGINT, and could then not be stopped.
                if number == signal.SIGINT or signal.getsignal(number) is not signal.SIG_IGN:
                    earlier.callback(signal.signal, number, signal.signal(number, note))
            yield

    def _run_together(self, sections: list[Section], show: Show) -> None:
        line = StatusLine(sys.stderr)
        coming = {section: section.studies() for section in sections}
        running: dict[Section, ProbeStudy] = {}
        with ExitStack() as cleanup:
            cleanup.callback(line.clear)
            while coming:
                for section in list(coming):
                    if (study := running.get(section)) and study.status is None:
                        if self.signal_number:
                            study.stop()
                        continue
                    section.is_interrupted = bool(self.signal_number)
                    if study := next(coming[section], None):
                        cleanup.callback(study.close)
                        study.start()
                        running[section] = study
                    else:
                        del coming[section]
                        running.pop(section, None)
                        line.clear()
                        show(section.nodes.title, section.checks)
                if running:
                    line.show("", self._doing(running))
                    time.sleep(_TICK_S)

    def _doing(self, running: dict[Section, ProbeStudy]) -> str:
        texts = []
        for section, study in running.items():
            made, waits = study.progress(), section.nodes.scheduler.submits
            doing = "waiting for the job" if waits else "starting"
            doing = doing if made is None else f"{made} of about {study.cost.launches[1]} launches"
            texts.append(f"{section.nodes.device.upper()}s: {doing}")
        return "Stopping" if self.signal_number else " | ".join(texts)
