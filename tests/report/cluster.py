"""A made-up study on 64 nodes, with GPUs and real sensors, that fills every section.

Its launches follow simple cost models with noise, and the real decision code ranks them.
"""

import itertools
import json
import math
import random
from datetime import UTC, datetime

from joulefront.cases.case import Layout, spelled
from joulefront.config.programs import Limits
from joulefront.decision.choice import admits, decide, describe_limits
from joulefront.decision.columns import interval, saving, slowdown
from joulefront.decision.front import Option, is_beaten, pareto
from joulefront.tables import one_run
from joulefront.units import counted
from joulefront.workloads.offload.suite import MODELS, NAMES, VERSIONS
from report.constructed import Study, version

NODES, CORES = (1, 2, 4, 8, 16, 32, 64), 128
SENSED = {"energy_method": "counter", "energy_boundary": "node", "energy_source": "cray"}
OCEAN = "ocean (grid=quarter-degree)"
SCRIPT = """#!/bin/bash -l
#SBATCH --account=climate
#SBATCH --partition=standard
#SBATCH --nodes={nodes}
#SBATCH --exclusive
#SBATCH --time=38
module load PrgEnv-gnu cray-mpich
OMP_NUM_THREADS={threads} srun --ntasks={ranks} --cpus-per-task={threads} {run}"""


def on(nodes, threads=1):
    return Layout(nodes, nodes * CORES // threads, threads)


class Cluster(Study):
    def __init__(self, folder):
        super().__init__(folder, SENSED)
        self.random, self.options = random.Random(1), {}
        self.describe_nodes()
        self.ocean()
        self.ocean_profile()
        self.multigrid()
        self.qcd()
        self.nas()
        self.weak_scaling()
        self.ceilings()
        self.collectives()
        self.offload()
        self.simulated_bag()
        self.bag_of_commands()
        self.unmeasured(OCEAN, status="timeout", layout=on(64, 8), reason="no end within 2.00 h")
        self.add("notes", kind="skipped", text="gpu_cap_w: it is not permitted on the GPU nodes")
        for number, launch in enumerate(self.tables["launches"]):
            launch.setdefault("session_id", "cpu")
            launch["started"] = datetime(2026, 3, 3 + number % 2, 9, tzinfo=UTC)
        self.tuning_and_baseline()
        self.literature()

    def tuning_and_baseline(self):
        self.setting("allreduce:recursive_doubling", "faster", 0.88, chosen=True)
        self.setting("allreduce:reduce_scatter_allgather", "slower", 1.4)
        self.setting("eager:32KiB", "same", 1.01)
        self.setting("bcast:nb", "failed", reason="exit status 1")
        self.change(str(on(4)), "slower", 1.12)
        self.change(str(on(8, 4)), "same", 0.99)
        self.change(str(on(64, 8)), "fails", reason="no end within 2.00 h")
        self.add("differences", name="mpi.system", old="cray-mpich 8.1.28", new="cray-mpich 8.1.30")

    def literature(self):
        for n in range(16):
            title = "A made-up work on joules" + ", and on how to save them" * (n % 4)
            subjects = [str(subject) for subject in range(n)]
            self.add("works", work_id=f"w{n}", title=title, year=2011 + n, subjects=subjects)
            for cited in (f"w{n // 2}", "another"):
                self.add("citations", citing_id=f"w{n}", cited_id=cited)

    def noisy(self, value, spread=0.015):
        return {f"job/{n}": value * self.random.lognormvariate(0, spread) for n in range(8)}

    def measured(self, group, layout, time, watts, ways=None, busy=1, run="./a.out", **columns):
        """`watts` are those of one node."""
        times = self.noisy(time)
        powers = self.noisy(watts * layout.nodes, 0.01)
        option = Option(0, "", times, {key: times[key] * powers[key] for key in times})
        energy = option.energy.value
        figures = {
            **interval("time", "_s", option.time),
            **interval("energy", "_j", option.energy),
            "n": len(times),
            "rounds": list(times),
            "times_s": list(times.values()),
            "cpu_times_s": [busy * layout.ranks * layout.threads * s for s in times.values()],
            "energies_j": list(option.energies.values()),
            "energy_systematic_low_j": 0.95 * energy,
            "energy_systematic_high_j": 1.05 * energy,
            "idle_w": 210 * layout.nodes,
            "energy_above_idle_j": energy - 210 * layout.nodes * option.time.value,
            "program": group.split()[0],
            "factors": json.dumps(vars(layout) | (ways or {})),
            "command": SCRIPT.format(**vars(layout), run=run),
            "cores_per_node": CORES,
            "on_front": None,
        }
        case = self.case(time, energy, group, spelled(ways or {}), layout, **figures | columns)
        option.key, option.label = case["case_id"], case["label"]
        self.options[option.key] = option
        return case

    def rank(self, group, deadline=None, **columns):
        cases = {case["case_id"]: case for case in self.tables["cases"] if case["group"] == group}
        limits = Limits(deadline=deadline)
        found = decide([self.options[key] for key in cases], limits)
        for key, case in cases.items():
            option = self.options[key]
            case |= {
                "on_front": option in found.front,
                "ties_with_front": not (option in found.front or is_beaten(option, found.front)),
                "ties_with_recommended": option in found.recommended[1:],
                "fastest": option in found.fastest,
                "least_energy": option in found.least_energy,
                "within_limits": admits(limits, option),
            }
        choice, baseline = found.choice, found.baseline
        columns |= saving("saving", choice, baseline) | slowdown(choice, baseline)
        nodes = [cases[option.key]["nodes"] for option in (choice, baseline)]
        columns |= one_run.saved(choice, baseline, *nodes) | one_run.node_hours(choice, nodes[0])
        columns["baseline_case_id"] = baseline.key
        if deadline:
            columns = {"risk": found.risk.value, "risk_high": found.risk.high} | columns
        self.recommend(
            cases[choice.key],
            limits=describe_limits(limits),
            deadline_s=deadline,
            ties=[option.label for option in found.recommended[1:]],
            baseline=baseline.label,
            baseline_role="fastest" if baseline is found.fastest[0] else "runner-up",
            energy_kwh=choice.energy.value / 3.6e6,
            **columns,
        )
        return cases[choice.key]

    def describe_nodes(self):
        gpu = {"gpu_models": ", ".join(["NVIDIA A100-SXM4-80GB"] * 4), "sensor.nvml": "ok: 4 GPUs"}
        for job, nodes, own in (("cpu", 64, {}), ("gpu", 8, gpu | {"idle_w.node": 520})):
            facts = {
                "allocation": f"{job}-{nodes}",
                "cpu_model": "AMD EPYC 7763 64-Core Processor",
                "sockets": 2,
                "cores": CORES,
                "memory_bytes": 2**39,
                "last_level_cache_bytes": 2**29,
                "host": ",".join(f"{job}{number:06}" for number in range(nodes)),
                "compiler": "gcc (GCC) 13.2.0",
                "mpi.default": "mpich 8.1.28",
                "governor": "performance",
                "sensor.cray": "ok: energy",
                "sensor.powercap": "denied: only root may read it",
                "idle_w.node": 210,
            }
            for name, value in (facts | own).items():
                self.fact(name, value, job=job)

    def ocean(self):
        for nodes, threads, mhz in itertools.product(NODES[:-1], (1, 4), (1500, 2000, 2450)):
            clock = mhz / 2450
            time = 9000 * (0.6 + 0.4 / clock) / nodes + 45 * nodes**0.4 / threads**0.2
            watts = 330 + 290 * clock**2.5
            self.measured(OCEAN, on(nodes, threads), time, watts, {"cpu_mhz": mhz}, run="./ocean")
        for threads in (1, 4):
            time = 140 + 240 / threads**0.2
            self.measured(OCEAN, on(64, threads), time, 620, {"cpu_mhz": 2450}, run="./ocean")
        doubts = ["in 2 of 8 launches, the energy sensor had a gap, which was filled in"]
        doubts += ["its time is known to 3.4%, short of the precision of 3.0%"]
        risky = {"risk": 0.3, "risk_high": 0.6}  # so that the first screen has every warning
        self.power(self.rank(OCEAN, deadline=1500, warnings=doubts, **risky))

    def power(self, case):
        launch, end = {"launch_id": "last", "case_id": case["case_id"]}, case["time_s"]
        outputs = [(start, start + 40) for start in range(300, int(end), 300)]
        regions = {"launch": [(0, end + 90)], "read": [(0, 80)], "timed": [(80, end + 80)]}
        for host in (f"cpu{number:06}" for number in range(case["nodes"])):
            for name, spans in (regions | {"output": outputs}).items():
                for start, stop in spans:
                    region = {"kind": "region", "name": name, "time_s": start, "end_s": stop}
                    self.add("power", **launch, host=host, **region)
            for time in range(0, int(end) + 90, 10):
                busy = 80 < time < end + 80 and not any(a <= time < b for a, b in outputs)
                for name, idle, more in (("node", 240, 270), ("cpu", 110, 190), ("memory", 60, 50)):
                    watts = self.random.gauss(idle + more * busy, 6)
                    reading = {"kind": "sensor", "name": name, "time_s": time, "power_w": watts}
                    self.add("power", **launch, host=host, **reading)

    def ocean_profile(self):
        """The ranks that hold coasts have less to do."""
        case = {"group": OCEAN, "label": str(on(8, 2)), "n": 1}
        busy_s = [700 + 180 * math.sin(rank / 40) for rank in range(512)]
        balance, communication = sum(busy_s) / 512 / max(busy_s), max(busy_s) / 1000
        figures = {"load_balance": balance, "communication": communication}
        figures |= dict.fromkeys(["parallel", "mpi_parallel"], balance * communication)
        self.add("efficiencies", **case, **figures, launch_id="profile", span_s=1000)
        for rank, own_s in enumerate(busy_s):
            place, mpi_s = {"launch_id": "profile", "rank": rank}, 1000 - own_s
            self.add("ranks", **place, host="nid", wall_s=1000, mpi_s=mpi_s, waiting_s=mpi_s - 20)
            calls_s = {"Allreduce": mpi_s - 60, "Waitall": 40, "Isend": 20}
            for name, time_s in calls_s.items():
                self.add("mpi_calls", **place, name=name, count=86_400, time_s=time_s, bytes=10**6)
        fault = {"finding": "rank_imbalance", "title": "Load imbalance between the ranks"}
        fault |= {"evidence": f"The load balance is {balance:.2f}.", "action": "Divide it evenly."}
        gain = dict.fromkeys(["gain", "gain_least", "gain_most"], 1 - balance)
        self.add("advice", **case, **fault, **gain, position=1, level="application", gain_of="time")

    def multigrid(self):
        group = "multigrid (side=1024, imbalance=4)"
        effects = {"stock": (1, 1, 1), "lowpower": (1.01, 0.62, 0.86), "dvfs": (1.03, 1, 0.91)}
        for nodes, (wait, (slower, busy, power)) in itertools.product((8, 64), effects.items()):
            time, idler = 900 / nodes**0.8 * slower, 1.3 if nodes == 64 else 1
            self.measured(group, on(nodes), time, 600 * power**idler, {"wait": wait}, busy**idler)
        self.rank(group, confirmation="confirmed")

    def qcd(self):
        group = "qcd (kernel=solve, lattice=96x96x96x192, precision=double)"
        run = "python -m joulefront.workloads.qcd solve --lattice 96x96x96x192"
        counts = {"halo_exchanges": 4000, "face_site_bytes": 288_000, "global_sums": 4000}
        for nodes, threads in itertools.product(NODES, (4, 16)):
            ranks = nodes * CORES / threads
            phases = {
                "interior": 1500 / nodes,
                "surface": 40 * ranks**0.25 / nodes,
                "vectors": 330 / nodes,
                "packing": 12 * ranks**0.25 / nodes,
                "halo_wait": 6 * nodes**0.25,
                "reductions": 0.3 * math.log2(ranks),
                "python": 1.5,
            }
            time = sum(phases.values())
            case = self.measured(group, on(nodes, threads), time, 640, run=run)
            rate = {"gflops": 390_000 / time, "flop_per_byte": 0.65, "working_set_bytes": 4e11}
            self.metrics(case, {f"phase.{p}": s for p, s in phases.items()} | counts | rate)
        for nodes in NODES[1:4]:
            time, layout = 120 / nodes**0.8, Layout(nodes, 4 * nodes, 1, 1)
            case = self.measured(group, layout, time, 1900, {"device": "gpu"}, run=run)
            self.metrics(case, counts | {"gflops": 390_000 / time, "flop_per_byte": 0.65})
        self.rank(group, deadline=60)

    def nas(self):
        for kernel, mop, scaling in (("mg", 155_000, 0.85), ("ep", 8600, 0.99)):
            group = f"npb (kernel={kernel}, class=C)"
            for nodes in NODES[:4]:
                time = 1.4 / nodes**scaling
                self.metrics(self.measured(group, on(nodes), time, 610), {"mops": mop / time})
            self.rank(group)

    def weak_scaling(self):
        for nodes in NODES:
            time, group = 60 + 2.5 * math.log2(nodes), f"stencil (cells={nodes}e9)"
            self.measured(group, on(nodes), time, 600, weak_series="stencil (cells=1e9)")

    def ceilings(self):
        peaks = {"read_gbs": 345, "peak_double_gflops": 4600, "peak_single_gflops": 9200}
        self.metrics(self.measured("ceilings", on(1, CORES), 4, 650), peaks)

    def collectives(self):
        sizes = [8**power for power in range(1, 8)]
        for nodes in NODES[::2]:
            hop = math.log2(nodes * CORES) * (0.25 if nodes == 1 else 1.1)
            times = {"latency.barrier.0": 0.8 * hop}
            for (name, cost), size in itertools.product((("bcast", 1), ("allreduce", 1.7)), sizes):
                time = cost * hop * (1 + size / 20_000)
                is_poor = (name, size) == ("allreduce", 8**5)
                times[f"latency.{name}.{size}"] = time * (2.5 if is_poor else 1)
                times[f"emulated.{name}.{size}"] = time * 1.5
            self.metrics(self.measured("collectives", on(nodes), 20, 500), times)

    def offload(self):
        for name, model, kind in itertools.product(NAMES, MODELS, VERSIONS):
            kernel_s = 1e-3 * self.random.uniform(1, 3 if model == "openacc" else 1.2)
            kernel_s *= self.random.uniform(1, 3) if kind == "plain" else 1
            version(self, name, model, kind, kernel_s)
            version(self, name, model, kind, kernel_s**0.5 / 1000, size="small")

    def simulated_bag(self):
        rows = []
        for nodes, at_once in itertools.product(NODES, (1, 2, 4)):
            makespan = (5000 / nodes / at_once + 2) * 300 * at_once**0.8
            spread = f"{counted(nodes, 'node')}, {counted(at_once, 'task')} at once"
            rows += [
                self.schedule(
                    f"{spread}, {on(1, 4 * at_once)}",
                    makespan,
                    makespan * nodes * 600,
                    bag="propagators",
                    group="qcd (kernel=solve)",
                    tasks=5000,
                    nodes=nodes,
                    deadline_s=48 * 3600,
                    contention_measured=at_once < 4,
                )
            ]
        self.choose([row for row in rows if row["contention_measured"]], "makespan_s", 48 * 3600)

    def bag_of_commands(self):
        rows = []
        for nodes, at_once in itertools.product(NODES[2:], (32, 64)):
            makespan = 3e5 / nodes * (1.25 if at_once == 32 else 1) + 900
            energy = makespan * nodes * (540 if at_once == 32 else 610)
            row = {
                "label": f"{nodes} nodes, {at_once} tasks at once, {CORES // at_once} threads each",
                "makespan_s": makespan,
                "makespan_upper_s": 1.12 * makespan + 900,
                "energy_j": energy,
                "energy_upper_j": 1.08 * energy,
            }
            rows += [self.add("bag_plans", bag="docking", tasks=19_000, **row | self.kind)]
        choice = self.choose(rows, "makespan_upper_s", 8 * 3600)
        outcome = {
            "tasks": 20_000,
            "done": 19_999,
            "failed": 1,
            "failures": ["task 4711: exit status 2 (results/logs/docking/4711.log)"],
            "sampled": 1000,
            "probes": 6,
            "survey_time_s": 2400,
            "survey_energy_j": 9e6,
            "run_tasks": 19_000,
            "actual_makespan_s": 1.03 * choice["makespan_s"],
            "actual_energy_j": 1.02 * choice["energy_j"],
            "deadline_s": 8 * 3600,
            "warnings": [],
        }
        self.add("bags", **choice | outcome)

    @staticmethod
    def choose(rows, time, deadline):
        options = [
            Option(n, "", {0: r["makespan_s"]}, {0: r["energy_j"]}) for n, r in enumerate(rows)
        ]
        front = [rows[option.key] for option in pareto(options)]
        choice = min((row for row in rows if row[time] <= deadline), key=lambda r: r["energy_j"])
        for row in rows:
            row.update(on_front=row in front, recommended=row is choice)
        return choice
