"""What counts once, what is modelled, and what is advised."""

import csv
import random
from datetime import datetime, timedelta

import numpy as np
import pytest
from pytest import approx

from jobs.dumps import by_name, month, reviewed, table
from joulefront.jobs.energy import Watts, add_energy
from joulefront.jobs.groups import add_groups
from joulefront.jobs.review import review
from joulefront.schedulers.history import read_history
from support import shared

HEADER = "JobID State ElapsedRaw NNodes AllocCPUS ConsumedEnergyRaw"


def test_steps_arrays_components_and_requeues_count_once(tmp_path):
    rows = [
        "1 COMPLETED 3600 1 1 1",
        "1.batch COMPLETED 3600 1 1 1",
        "1.0 FAILED 3600 1 1 1",
        "2_1 COMPLETED 3600 1 1 10",
        "2_2 TIMEOUT 3600 1 1 100",
        "2_[3-9%2] PENDING 0 1 1 .",
        "3+0 COMPLETED 3600 1 1 1000",
        "3+1 COMPLETED 3600 1 1 1000",
        "4 REQUEUED 3600 1 1 10000",
        "4 RUNNING 3600 1 1 100000",
        "5 RESIZING 3600 1 1 1000000",
        "5 COMPLETED 3600 1 1 2000000",
        "6 REVOKED 0 1 1 0",
    ]
    found = reviewed(tmp_path, table(HEADER, *rows))
    assert (found["jobs"], found["unfinished_jobs"], found["core_hours"]) == (7, 1, 9)
    assert (found["energy_j"], found["unfinished_energy_j"]) == (3_112_111, 10_100)


def test_a_later_dump_replaces_a_job_that_was_running(tmp_path):
    found = reviewed(tmp_path, table(HEADER, "1 RUNNING 9 1 1 5", HEADER, "1 FAILED 20 1 1 12"))
    assert (found["jobs"], found["energy_j"], found["unfinished_energy_j"]) == (1, 12, 12)


@pytest.mark.parametrize(
    ("steps", "joules"),
    [
        (["1.batch CD 100 1 1 400", "1.extern CD 100 2 2 810", "1.0 CD 99 2 2 790"], 810),
        (["1.batch CD 100 1 1 400", "1.0 CD 50 2 2 300", "1.1 CD 50 2 2 500"], 800),
        (["1.0 CD 100 2 2 800", "1.1 CD 100 2 2 800"], 800),
        (["1.batch CD 100 1 1 400"], None),
    ],
)
def test_a_job_without_energy_takes_that_of_steps_that_cover_it(tmp_path, steps, joules):
    job = "1 COMPLETED 100 2 2 ."
    for rows in ([job, *steps], [*steps, job]):
        assert reviewed(tmp_path, table(HEADER, *rows))["measured_energy_j"] == joules


def test_steps_are_known_without_ids(tmp_path):
    rows = ["cpu FAILED 70", ". FAILED 69", "cpu COMPLETED 30", ". COMPLETED 30"]
    found = reviewed(tmp_path, table("Partition State ConsumedEnergyRaw", *rows))
    assert (found["jobs"], found["energy_j"], found["unfinished_energy_j"]) == (2, 100, 70)


@pytest.mark.parametrize("unknown", [".", "0", "4294967294", 2**64 - 2, "18446.74P", 2**48])
def test_unknown_energy_is_modelled_from_like_jobs_and_kept_apart(tmp_path, unknown):
    rows = ["1 COMPLETED 2000 1 4 80000", f"2 FAILED 1000 1 4 {unknown}"]
    found = reviewed(tmp_path, table(HEADER, *rows))
    assert (found["energy_j"], found["energy_method"]) == (80_000, "measured")
    assert (found["modelled_energy_j"], found["total_energy_j"]) == (40_000, 120_000)
    assert (found["unfinished_energy_j"], found["unfinished_total_energy_j"]) == (None, 40_000)
    assert "unfinished_energy_j" in found["reasons"]


def test_a_short_measured_job_does_not_stand_for_a_long_one(tmp_path):
    rows = ["1 COMPLETED 1 1 4 9000", "2 FAILED 1000 1 4 ."]
    found = reviewed(tmp_path, table(HEADER, *rows))
    assert found["modelled_energy_j"] == approx(4000 * 5.77, rel=1e-3)
    assert (found["energy_j"], found["energy_method"]) == (found["total_energy_j"], "mixed")


def test_the_users_watts(tmp_path):
    text = table("JobID State ElapsedRaw AllocTRES", "1 FAILED 100 cpu=4,gres/gpu=2,node=1")
    found = reviewed(tmp_path, text, core=10, gpu=200)
    assert (found["energy_j"], found["energy_method"]) == (44_000, "modelled")
    assert found["measured_energy_j"] is None


def test_jobs_that_share_a_node_add_up_to_the_node(tmp_path):
    """The oracle counts the seconds in which each node, at 100 W, had any job."""
    rng, rows, busy = random.Random(1), [], set()
    for job in range(60):
        node, start, length = rng.choice("abc"), rng.randrange(3000), rng.randrange(1, 400)
        busy |= {(node, second) for second in range(start, start + length)}
        ends = [
            (datetime(2025, 1, 1) + timedelta(0, s)).isoformat() for s in (start, start + length)
        ]
        rows.append([job, "FAILED", length, 1, rng.randrange(1, 9), 100 * length, node, *ends])
    found = reviewed(tmp_path, table(f"{HEADER} NodeList Start End", *rows))
    assert found["energy_j"] == approx(100 * len(busy))
    assert sum(row[5] for row in rows) > 1.5 * found["energy_j"]


def test_energy_on_part_of_a_node_is_marked(tmp_path):
    found = reviewed(tmp_path, table(HEADER, "1 COMPLETED 9 2 128 1600", "2 FAILED 9 1 16 800"))
    assert found["shared_node_energy_j"] == 800
    assert "Their cores' share is 200 J or less" in found["notes"][0]


def test_what_the_columns_cannot_give_is_null_with_a_reason(tmp_path):
    found = reviewed(tmp_path, table("JobID JobName AllocCPUS", "1 a 4"))
    for figures in (found, found["groups"][0]):
        assert [figures[key] for key in ("energy_j", "core_hours", "unfinished_jobs")] == [None] * 3
        assert "State" in figures["reasons"]["unfinished_energy_j"]
    assert set(found["reasons"]) == {key for key, value in found.items() if value is None}


def test_no_cpu_time_is_not_idleness(tmp_path):
    found = reviewed(tmp_path, table(f"{HEADER} TotalCPU", "1 COMPLETED 60 1 4 . 00:00:00"))
    assert found["idle_core_hours"] is None
    assert "without -X" in found["reasons"]["idle_core_hours"]


def test_groups_need_one_user_and_a_like_size(tmp_path):
    rows = ["1 T0.5_r1 ada 32", "2 T12_r20 ada 36", "3 T1_r1 ada 512", "4 T1_r1 bob 32"]
    groups = reviewed(tmp_path, table("JobID JobName User AllocCPUS", *rows))["groups"]
    assert [(g["name"], g["jobs"]) for g in groups] == [("T*_r*", 2), ("T1_r1", 1), ("T1_r1", 1)]


def test_each_habit_gets_its_next_step(tmp_path):
    groups = by_name(reviewed(tmp_path, month()))
    melt, post, hostile, clean = groups.values()
    assert (melt["name"], melt["wasted_energy_j"]) == ("melt_*", 15 * 2e7)
    assert post["wasted_energy_j"] == approx(30 * 2e6 * 62 / 64)
    assert [[step["kind"] for step in group["next_steps"]] for group in groups.values()] == [
        ["timeout", "tune"],
        ["fewer_cores", "tune", "wall_time"],
        ["failed"],
        ["tune"],
    ]
    assert "Ask for 2 cores in place of 64" in post["next_steps"][0]["text"]
    assert "--time=02:30:00" in post["next_steps"][2]["text"]
    assert "job 6," in hostile["next_steps"][0]["text"]
    assert clean["script"] == "/work/my runs/job.sh"
    assert clean["next_steps"][0]["command"] == "cd '/work/my runs' && joulefront tune job.sh"


def test_cpu_time_without_elapsed_time_gives_core_hours_but_no_share_of_the_limit(tmp_path):
    rows = ["300 7200 1 60 COMPLETED", "0 3600 1 60 TIMEOUT", "100 10800 2 60 FAILED"]
    found = reviewed(
        tmp_path, table("ConsumedEnergyRaw CPUTimeRAW ReqCPUS TimelimitRaw State", *rows)
    )
    assert (found["jobs"], found["core_hours"], found["measured_energy_j"]) == (3, 6, 400)
    assert found["median_time_used_share"] is None


def test_a_centre_s_export_of_requests_in_which_array_tasks_share_an_id(tmp_path):
    header = "job_id,name,nodes_req,processors_req,start_time,run_time,state"
    rows = [f"7,scan,1,1,2025-01-01 10:{n:02}:00,1800.0,COMPLETED" for n in range(30)]
    rows.append("8,melt,2,5,2025-01-02 10:00:00,3600.0,TIMEOUT")
    found = reviewed(tmp_path, "\n".join([header, *rows, ""]))
    assert (found["jobs"], found["unfinished_jobs"], found["energy_method"]) == (31, 1, "modelled")
    assert (found["node_hours"], found["core_hours"]) == (17, 20)
    assert any("the CPUs that were requested" in note for note in found["notes"])
    assert by_name(found)["scan"]["next_steps"][-1]["command"] == "joulefront bag plan tasks.txt"


def test_user_and_system_time_add_up_to_the_cpu_time(tmp_path):
    text = table(f"{HEADER} UserCPU SystemCPU", "1 COMPLETED 3600 1 4 . 02:00:00 30:00.000")
    assert reviewed(tmp_path, text)["idle_core_hours"] == approx(1.5)


def test_a_job_without_energy_is_modelled_from_its_own_kind_of_job(tmp_path):
    """The two kinds draw 4 W and 20 W a core, so a mean over both fits neither."""
    kinds = [("cool", 4), ("hot", 20)] * 10
    rows = [f"{n} COMPLETED 1000 1 8 {8000 * w} {name}" for n, (name, w) in enumerate(kinds, 1)]
    found = reviewed(tmp_path, table(f"{HEADER} JobName", *rows, "99 COMPLETED 500 1 8 . hot"))
    assert found["modelled_energy_j"] == approx(500 * 8 * 20)


def test_a_long_history_is_summed_by_the_month(tmp_path):
    ends = {"2023-01-03": 10, "2023-01-30": 200, "2025-02-14": 3000}
    rows = [f"{j} COMPLETED 60 1 1 {j} {day}T12:00:00" for day, j in ends.items()]
    timeline = reviewed(tmp_path, table(f"{HEADER} End", *rows))["timeline"]
    assert [(p["first_day"], p["last_day"], p["completed_energy_j"]) for p in timeline] == [
        ("2023-01-01", "2023-01-31", 210),
        ("2025-02-01", "2025-02-28", 3000),
    ]


def test_the_jobs_of_a_study_are_not_to_be_tuned(tmp_path):
    name = "joulefront-1d02a29c3b_3b087831-2276-4466-bd79-8b294eda9e37"
    rows = (f"{n} {each} COMPLETED 01:00 4 00:30" for n, each in enumerate([name, "joulefront"], 1))
    found = reviewed(tmp_path, table("JobID JobName State Elapsed AllocCPUS TotalCPU", *rows))
    kinds = {key: [s["kind"] for s in group["next_steps"]] for key, group in by_name(found).items()}
    assert kinds == {name: ["own"], "joulefront": ["fewer_cores", "tune"]}


def test_kabre_against_a_plain_sum():
    path = shared("jobs/kabre_energy.txt")
    rows = list(csv.DictReader(path.read_text().splitlines(), delimiter="|"))
    joules = [(int(row["ConsumedEnergyRaw"] or 0), row["State"]) for row in rows]
    found = review(read_history(path), Watts())
    assert (found["jobs"], found["energy_j"]) == (len(rows), sum(j for j, _ in joules))
    assert found["unfinished_energy_j"] == sum(j for j, state in joules if state != "COMPLETED")
    assert round(found["unfinished_energy_j"] / found["energy_j"], 2) == 0.58
    assert found["core_hours"] == approx(sum(int(row["CPUTimeRAW"]) for row in rows) / 3600)
    # CPUTimeRAW over ReqCPUS is no elapsed time: most of these jobs were given whole nodes.
    assert found["median_time_used_share"] is None


def test_eagle_whose_array_tasks_share_an_id():
    path = shared("jobs/eagle_1000_jobs.csv")
    rows = list(csv.DictReader(path.read_text().splitlines()))
    found = review(read_history(path), Watts())
    assert (found["jobs"], found["unfinished_jobs"]) == (1000, 15)
    node_s = sum(float(row["run_time"]) * int(row["nodes_req"]) for row in rows)
    assert (found["node_hours"], found["energy_method"]) == (approx(node_s / 3600), "modelled")


@pytest.mark.parametrize("number", [1, 2])
def test_dumps_with_fifty_columns(number):
    found = review(read_history(shared(f"jobs/slurm2sql_{number}.txt")), Watts())
    assert (found["jobs"], found["unfinished_energy_j"]) == (2, 54156 + 999)


@pytest.mark.parametrize("seed", range(5))
def test_the_model_restores_the_sum_of_readings_that_are_hidden_from_it(seed):
    history = read_history(shared("jobs/kabre_energy.txt"))
    jobs = history.attempts
    true_j = jobs["energy_j"].copy()
    hidden = true_j.notna() & (np.random.default_rng(seed).random(len(jobs)) < 0.2)
    jobs.loc[hidden, "energy_j"] = np.nan
    add_groups(jobs)
    add_energy(history, Watts())
    assert jobs["modelled_j"][hidden].sum() == approx(true_j[hidden].sum(), rel=0.07)
