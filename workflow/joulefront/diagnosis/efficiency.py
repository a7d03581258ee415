"""The POP efficiencies of one launch, in their multiplicative form for hybrid programs."""

from statistics import median

from joulefront.diagnosis.profiled_case import ProfiledCase
from joulefront.diagnosis.profiled_run import ProfiledRun

_POLL_S = 50e-9  # no poll takes less
_HIDDEN = 0.02
_FEW_POLLS = 100


def mpi_obstacle(run: ProfiledRun) -> str:
    """Why the ranks' time in MPI is not known."""
    if reason := run.profile.lacks.get("mpi"):
        return f"Its MPI calls could not be timed: {reason}."
    if not run.has_mpi:
        if all(rank.rank is None for rank in run.profile.ranks):
            return "The program uses no MPI."
        if run.mpi_is_brief:
            return "Its part in MPI is too brief to judge."
        return "Not every rank reached MPI_Finalize, or one ran several MPI programs."
    polls = sum(call.count for call in run.calls if call.time_s is None)
    naps = polls > _FEW_POLLS and any(r.blocked_s > _HIDDEN * run.span_s for r in run.ranks)
    if naps or polls * _POLL_S > _HIDDEN * run.span_s * len(run.ranks):
        return f"It waits by polling ({polls:,} calls of Test or Iprobe), which looks like work."
    if any(rank.threads > 1 for rank in run.launch.waits):
        return "Several threads of a rank call MPI, and it is not known how their times overlap."
    return ""


def hides_waits(run: ProfiledRun) -> bool:
    """Whether time in MPI would pass for work."""
    return len(run.ranks) > 1 and bool(mpi_obstacle(run))


def efficiencies(subject: ProfiledCase, run: ProfiledRun) -> dict[str, float]:
    """The efficiencies that are known for one launch, by their columns' names."""
    outside_s = run.mean_outside_s * len(run.ranks)
    if hides_waits(run) or subject.is_crowded or not outside_s:
        return {}
    found = {"parallel": run.useful_s / (run.cores * run.span_s)}
    if run.has_mpi:
        found["load_balance"] = run.mean_outside_s / run.slowest.outside_s
        found["communication"] = run.slowest.outside_s / run.span_s
        found["mpi_parallel"] = run.mean_outside_s / run.span_s
    if subject.case.layout.gpus:  # a thread that waits for its card is not idle
        return {name: value for name, value in found.items() if name != "parallel"}
    if subject.case.layout.threads > 1:
        found["thread_parallel"] = 1 - sum(rank.idle_s for rank in run.ranks) / outside_s
        found["thread_serial"] = 1 - sum(rank.serial_idle_s for rank in run.ranks) / outside_s
        found["thread_balance"] = found["thread_parallel"] / found["thread_serial"]
    if reference := subject.reference:
        grown = run.cores / reference.typical.cores if subject.case.weak_series else 1
        found["computation_scaling"] = grown * reference.typical.useful_s / run.useful_s
        found["global"] = found["parallel"] * found["computation_scaling"]
    return found


def median_efficiency(subject: ProfiledCase, name: str) -> float:
    return median(efficiencies(subject, run)[name] for run in subject.runs)
