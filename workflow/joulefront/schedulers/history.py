"""Past jobs from a scheduler's accounting, in terms that name no scheduler."""

from joulefront.schedulers.slurm.history.attempts import History
from joulefront.schedulers.slurm.history.columns import SOURCES
from joulefront.schedulers.slurm.history.sources import ask_history, read_history
from joulefront.schedulers.slurm.history.submit_line import script_of, time_option

__all__ = ["SOURCES", "History", "ask_history", "read_history", "script_of", "time_option"]
