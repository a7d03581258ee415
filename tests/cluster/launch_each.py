"""Launch each case of this folder's study once in the current job, and print what was seen."""

import json
import re
from itertools import groupby
from pathlib import Path

from joulefront.config.reading import YamlDocument
from joulefront.launch.observe import observe
from joulefront.pipeline.resolve import resolve

plan = resolve(*(YamlDocument.read([Path(name)]) for name in ("config/config.yaml", "site.yaml")))
scheduler, found = plan.spec.scheduler, {}
for nodes, cases in groupby(plan.cases.values(), lambda case: case.layout.nodes):
    with scheduler.hold(plan.study.energy.sensors(), nodes) as group:
        for case in cases:
            seen = observe(plan.target.command(case), group, 60)
            used = re.findall(r"^(n\d) uses (\S+)", seen.output, re.MULTILINE)
            found[case.program] = {
                "failure": seen.reason,
                "used": sorted(c if c.startswith("GPU") else f"GPU-{n}-{c}" for n, c in used),
                "charged": sorted({row.channel for row in seen.energy if row.source == "nvml"}),
            }
print(json.dumps(found))
