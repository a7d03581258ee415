"""Results of MILC and OpenStaPLE on 4^4, and the chains that must agree with them."""

import json
import math
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

MOST_SIGMAS = 4


@dataclass(frozen=True)
class Reference:
    source: str
    parameters: dict[str, object]
    trajectories: int
    results: dict[str, tuple[float, float]]  # value, standard error


REFERENCES = {
    "wilson-5.7": Reference(
        "MILC, heatbath",
        {"action": "wilson", "beta": 5.7, "steps": 7},
        16_000,
        {"plaquette": (0.55996, 0.00031)},
    ),
    "wilson-6.0": Reference(
        "MILC, heatbath",
        {"action": "wilson", "beta": 6.0, "steps": 7},
        12_000,
        {"plaquette": (0.59674, 0.00015)},
    ),
    "symanzik-4.5": Reference(
        "MILC, at its beta of 7.5",
        {"action": "symanzik", "beta": 4.5, "steps": 8},
        6_000,
        {"plaquette": (0.63732, 0.00021)},
    ),
    "four-flavours": Reference(
        "MILC, HMC",
        {"action": "wilson", "beta": 5.2, "quarks": [{"mass": 0.1, "flavours": 4}]}
        | {"steps": 6, "gauge_steps": 1, "tolerance": 1e-8, "force_tolerance": 1e-4},
        3_000,
        {"plaquette": (0.53423, 0.00057), "condensate_1": (0.4869, 0.0038)},
    ),
    "two-plus-one-stout": Reference(
        "OpenStaPLE, RHMC",
        {"action": "symanzik", "beta": 3.6, "stout": 2, "rho": 0.15}
        | {"quarks": [{"mass": 0.1, "flavours": 2}, {"mass": 0.2, "flavours": 1}]}
        | {"steps": 3, "gauge_steps": 2, "tolerance": 1e-8, "force_tolerance": 1e-4},
        2_500,
        {
            "plaquette": (0.51351, 0.00057),
            "rectangle": (0.27094, 0.00071),
            "polyakov_re": (0.109, 0.005),
            "condensate_1": (0.2199, 0.0021),
            "condensate_2": (0.4150, 0.0026),
        },
    ),
}


@dataclass(frozen=True)
class Comparison:
    name: str
    found: tuple[float, float]
    expected: tuple[float, float]

    @property
    def sigmas(self) -> float:
        return (self.found[0] - self.expected[0]) / math.hypot(self.found[1], self.expected[1])

    @property
    def agrees(self) -> bool:
        return abs(self.sigmas) <= MOST_SIGMAS


def compare(name: str, folder: Path, trajectories: int, warmup: int) -> list[Comparison]:
    """Through the command line. A chain too short to tell its errors agrees with nothing."""
    reference, path = REFERENCES[name], folder / f"{name}.yaml"
    # From cold links the Polyakov loop starts in the phase that the quarks favour.
    schedule = {"lattice": "4x4x4x4", "start": "cold", "checkpoint_every": 500}
    schedule |= {"warmup": warmup, "trajectories": warmup + trajectories}
    path.write_text(json.dumps(reference.parameters | schedule))
    command = [sys.executable, "-m", "joulefront.workloads.qcd", "hmc", str(path)]
    done = subprocess.run([*command, "--threads=1", "--json"], stdout=subprocess.PIPE, check=True)
    means = json.loads(done.stdout)
    return [
        Comparison(what, (means[what], means[f"{what}_error"] or math.nan), expected)
        for what, expected in (reference.results | {"exp_minus_dh": (1.0, 0.0)}).items()
    ]
