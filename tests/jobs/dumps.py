"""Constructed output of sacct, and what joulefront makes of it."""

from joulefront.jobs.energy import Watts
from joulefront.jobs.review import review
from joulefront.schedulers.history import read_history

HOSTILE = "<img src=x onerror=alert(1)>|$(id)\n`ls` \x1b[2J{{7*7}}"


def reviewed(folder, text, **watts):
    path = folder / "sacct.txt"
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return review(read_history(path), Watts(**watts))


def table(*rows, separator="|", end=""):
    """Each row is a list of cells, or a text with spaces between them and `.` for an empty one."""
    split = (row if isinstance(row, list) else row.split() for row in rows)
    lines = (separator.join("" if c == "." else str(c) for c in row) + end for row in split)
    return "".join(f"{line}\n" for line in lines)


def by_name(found):
    return {group["name"]: group for group in found["groups"]}


def month():
    """Thirty days of four habits: failing, idling, asking for too long, and a hostile name."""
    rows = [
        "JobID JobName User State End Elapsed Timelimit NNodes AllocCPUS TotalCPU "
        "ConsumedEnergyRaw WorkDir SubmitLine"
    ]
    for day in range(1, 31):
        habits = (
            (f"melt_{day}", "TIMEOUT" if day % 2 else "COMPLETED", "10:00:00", 640, 2e7),
            (f"post{day}", "COMPLETED", "02:00:00", 4, 2e6),
            (HOSTILE, "FAILED", "01:00:00", 64, 1e6),
            ("=1+1", "COMPLETED", "09:00:00", 570, 0),
        )
        for number, (name, state, elapsed, hours, joules) in enumerate(habits):
            when = [f"2025-03-{day:02}T12:00:00", elapsed, "10:00:00"]
            used = [1, 64, f"{hours}:00:00", int(joules), "/work/my runs", "sbatch -N 1 job.sh"]
            rows.append([4 * day + number, name, "ada", state, *when, *used])
    return table(*rows)
