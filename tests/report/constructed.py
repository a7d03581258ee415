"""Result tables with known contents, in place of a measured study."""

import csv
import html
import json
import re
from collections import defaultdict

from joulefront.cases.case import Layout
from joulefront.literature.tables import CITATIONS, WORKS
from joulefront.report.page import build_report
from joulefront.store import diagnosis, findings
from joulefront.store.parquet import write_table
from joulefront.store.schemas import TABLES
from joulefront.workloads.offload.problem import algorithm

MEASURED = {"energy_method": "counter", "energy_boundary": "package", "energy_source": "powercap"}
MODELLED = {"energy_method": "modelled", "energy_boundary": "node", "energy_source": "model"}
AWKWARD = "=1+1 $\\frac$ <script>x</script> ../../格子\x1b[31m"
# Seven launches: the median is the figure itself, and the 95% interval is their range.
SPREAD = (0.96, 0.98, 0.99, 1.0, 1.01, 1.02, 1.04)
DRIFT = (1, 3, 1, 2, 1, 4, 1)  # of the whole machine, round by round
ON_GPU = {"boundary": "gpu", "method": "counter", "source": "nvml"}


def spread(name, unit, value):
    ends = {"": 1, "_low": SPREAD[0], "_high": SPREAD[-1]}
    return {f"{name}{end}{unit}": value * share for end, share in ends.items()}


class Study:
    def __init__(self, folder, kind=MEASURED):
        self.folder, self.kind, self.tables = folder, kind, defaultdict(list)

    def add(self, table, **row):
        self.tables[table].append(row)
        return row

    def unmeasured(self, group="solver", variant="", status="pending", layout=None, **columns):
        layout = layout or Layout()
        row = {
            "case_id": f"case{len(self.tables['cases'])}",
            "program": group,
            "group": group,
            "label": ", ".join(filter(None, [str(layout), variant])),
            "variant": variant,
            "command": f"mpiexec -n {layout.ranks} ./solver",
            "status": status,
            "failures": int(status not in ("ok", "pending")),
            "n": 0,
            "warnings": [],
        }
        return self.add("cases", **row | vars(layout) | columns)

    def case(self, time, energy, group="solver", variant="", layout=None, **columns):
        figures = {
            "n": len(SPREAD),
            "region": "timed",
            **spread("time", "_s", time),
            **spread("energy", "_j", energy),
            **self.kind,
            "power_w": energy / time,
            "times_s": [time * share for share in SPREAD],
            "rounds": [f"{len(self.tables['cases'])}/{index}" for index in range(len(SPREAD))],
            "on_front": False,
            "within_limits": True,
        }
        return self.unmeasured(group, variant, "ok", layout, **figures | columns)

    def recommend(self, case, **columns):
        case.update(recommended=True, on_front=True)
        row = case | {"limits": "", "ties": [], "confirmation": "unconfirmed"}
        return self.add("recommendations", **row | columns)

    def metrics(self, case, values, shares=SPREAD, **launch):
        for share in shares:
            launch_id = f"launch{len(self.tables['launches'])}"
            sound = {"current": True, "status": "ok", "phase": "measure"}
            self.add("launches", launch_id=launch_id, case_id=case["case_id"], **sound | launch)
            for name, value in values.items():
                is_fixed = name in ("flop_per_byte", "working_set_bytes")
                value = value if is_fixed else value * share
                self.add("metrics", launch_id=launch_id, name=name, value=value)

    def fact(self, name, value, current=True, job="job"):
        self.add("provenance", session_id=job, current=current, name=name, value=str(value))

    def schedule(self, label, makespan, energy, **columns):
        row = {"bag": "night", "group": "solver", "label": label, "tasks": 100, "warnings": []}
        row |= spread("makespan", "_s", makespan) | spread("energy", "_j", energy) | self.kind
        return self.add("schedules", **row | {"contention_measured": True} | columns)

    def setting(self, name, verdict, ratio=None, **columns):
        row = {"default_id": "case0", "group": "solver", "label": "wide", "figure": "time"}
        row |= {"setting": name, "verdict": verdict, "chosen": False, "file": "tuning/solver.env"}
        return self.add("tuning", **row | (spread("ratio", "", ratio) if ratio else {}) | columns)

    def change(self, label, verdict, ratio=None, **columns):
        row = {"baseline": "before", "group": "solver", "label": label, "figure": "time"}
        row |= {"verdict": verdict, "drift": 0.01} | (spread("ratio", "", ratio) if ratio else {})
        self.tables.setdefault("differences", [])
        return self.add("changes", **row | columns)

    def write(self):
        literature = {"works": WORKS, "citations": CITATIONS}
        optional = {name: each for name, each in findings.TABLES.items() if name in self.tables}
        for name, schema in (TABLES | diagnosis.TABLES | literature | optional).items():
            write_table(self.folder / "tables" / f"{name}.parquet", self.tables[name], schema)
        return self.folder

    def page(self):
        build_report(self.write())
        return (self.folder / "report.html").read_text()

    def data(self, figure):
        with (self.folder / "figures" / f"{figure}.csv").open(encoding="utf-8-sig") as file:
            return list(csv.DictReader(file))

    def svg_text(self, figure):
        return text_of((self.folder / "figures" / f"{figure}.svg").read_text())


def launched(study, program, factors, counts, times, noise, sensor=ON_GPU, **columns):
    """A case whose region takes 5 s at 100 W."""
    case = study.case(5, 500, program, factors=json.dumps(factors), on_front=None, **columns)
    for number, (drift, share) in enumerate(zip(DRIFT, noise, strict=True)):
        launch_id = f"{case['case_id']}.{number}"
        sound = {"current": True, "status": "ok", "phase": "measure", "session_id": "job"}
        study.add("launches", launch_id=launch_id, case_id=case["case_id"], round=number, **sound)
        scaled = {name: time_s * drift * share for name, time_s in times.items()}
        for name, value in (counts | scaled).items():
            study.add("metrics", launch_id=launch_id, name=name, value=value)
        place = {"launch_id": launch_id, "host": "node", "channel": "0", "region": "timed"}
        study.add("energy", **place, **sensor, time_s=5, energy_j=500, flags="", reason="")
    return case


def version(study, name, model, kind, kernel_s, size="large", extra=None, **options):
    """Only OpenACC is noisy. `kernel_s` is None where it ran on the host."""
    factors = {"name": name, "size": size, "model": model, "version": kind} | (extra or {})
    counts = {"uploads": 2, "downloads": 1, "upload_bytes": 2**21, "download_bytes": 2**20}
    counts |= {"data_bytes": 2**22 if size == "large" else 2**12, "compiler.gcc.12.2": 1}
    times = {}
    if kernel_s:
        kernels = {f"kernel_s.{kernel}": kernel_s for kernel in algorithm(name).kernels}
        transfer_s = 0.01 if kind == "optimised" else {"cuda": 0.02, "openacc": 0.1}[model]
        times = {"kernel_s": sum(kernels.values()), "transfer_s": transfer_s, **kernels}
        times |= {"total_s": times["kernel_s"] + transfer_s, "empty_launch_s": 1e-5}
        counts["passes"] = 5 / times["total_s"]
    noise = SPREAD if model == "openacc" else [1] * 7
    return launched(study, "offload", factors, counts, times, noise, **options)


def text_of(markup):
    """What a reader sees, with backticks round a word in the typeface of code."""
    markup = re.sub('<code class="word">(.*?)</code>', r"`\1`", markup)
    visible = re.sub(r"<(style|script|title)\b.*?</\1>|<[^>]*>", " ", markup, flags=re.DOTALL)
    return " ".join(html.unescape(visible).split())
