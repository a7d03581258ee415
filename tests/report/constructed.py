"""Result tables with known contents, in place of a measured study."""

import csv
import html
import re
from collections import defaultdict

from joulefront.literature.tables import CITATIONS, WORKS
from joulefront.measure.case import Layout
from joulefront.report.page import build_report
from joulefront.store.parquet import write_table
from joulefront.store.schemas import TABLES

MEASURED = {"energy_method": "counter", "energy_boundary": "package", "energy_source": "powercap"}
MODELLED = {"energy_method": "modelled", "energy_boundary": "node", "energy_source": "model"}
# Seven launches: the median is the figure itself, and the 95% interval is their range.
SPREAD = (0.96, 0.98, 0.99, 1.0, 1.01, 1.02, 1.04)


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

    def fact(self, name, value, current=True):
        self.add("provenance", session_id="job", current=current, name=name, value=str(value))

    def schedule(self, label, makespan, energy, **columns):
        row = {"bag": "night", "group": "solver", "label": label, "tasks": 100, "warnings": []}
        row |= spread("makespan", "_s", makespan) | spread("energy", "_j", energy) | self.kind
        return self.add("schedules", **row | {"contention_measured": True} | columns)

    def write(self):
        for name, schema in (TABLES | {"works": WORKS, "citations": CITATIONS}).items():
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


def text_of(markup):
    """What a reader sees."""
    visible = re.sub(r"<style.*?</style>|<[^>]*>", " ", markup, flags=re.DOTALL)
    return " ".join(html.unescape(visible).split())
