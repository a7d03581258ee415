"""joulefront jobs: where the energy and the core-hours of past jobs went."""

import math
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from joulefront.cli.common import JsonFlag, emit, option
from joulefront.errors import BadInput, JoulefrontError

_FILE = "sacct's saved output, or - for the standard input. Default: ask sacct."
_SINCE = "A time such as 30d, or a date. Default: 90d, or all of a file."
_USER = "Whose jobs to ask sacct for: names with commas, or `all`. Default: yours."
_CORE = "A core's power, with its share of the node, for jobs without measured energy."
_GPU = "A GPU's power, for jobs without measured energy. Default: 300."
_PAGE = "Where to write the page. Default: joulefront-jobs.html."


def jobs(
    file: Annotated[Path | None, typer.Argument(help=_FILE, show_default=False)] = None,
    since: Annotated[str | None, option("TIME", _SINCE)] = None,
    user: Annotated[str | None, option("NAMES", _USER)] = None,
    account: Annotated[str | None, option("NAMES", "Ask sacct for these accounts only.")] = None,
    core_watts: Annotated[float | None, option("W", _CORE)] = None,
    gpu_watts: Annotated[float | None, option("W", _GPU)] = None,
    page: Annotated[Path | None, option("FILE", _PAGE)] = None,
    no_page: Annotated[bool, typer.Option("--no-page", help="Write no page.")] = False,
    as_json: JsonFlag = False,
) -> None:
    """Tell where past jobs' energy and core-hours went, and which jobs to tune."""
    from joulefront.jobs.energy import Watts
    from joulefront.jobs.period import keep_since, parse_since
    from joulefront.jobs.review import review
    from joulefront.report.jobs.summary import summary
    from joulefront.schedulers.history import ask_history, read_history
    from joulefront.store.ownership import require_replaceable

    for name, watts in (("--core-watts", core_watts), ("--gpu-watts", gpu_watts)):
        if watts is not None and not 0 < watts < math.inf:
            raise BadInput(f"{name} must be above 0 W, not {watts:g}")
    if file and (user or account):
        raise BadInput("--user and --account say what to ask sacct, so they take no file")
    if page and no_page:
        raise BadInput("give either --page or --no-page")
    if page:
        require_replaceable([page], "give another --page")
    start = parse_since("90d" if since is None else since)
    history = read_history(file) if file else ask_history(start, user, account)
    if history.attempts.empty:
        raise JoulefrontError(
            f"sacct lists no jobs since {start:%Y-%m-%d %H:%M}. Try an earlier --since, or --user"
        )
    if file and since:
        keep_since(history, start)
    found = review(history, Watts(core_watts, gpu_watts))
    del history
    found["page"] = None if no_page else _write_page(found, page)
    emit(as_json, found, summary(found))


def _write_page(found: dict[str, Any], wanted: Path | None) -> str | None:
    """Return the page's path. A folder that cannot be written to does not cost the answer."""
    from joulefront.report.jobs.page import free_path, write_page

    try:
        write_page(found, path := wanted or free_path())
    except OSError as error:
        if wanted:
            raise
        print(f"warning: no page was written: {error.strerror}. Give --page", file=sys.stderr)
        return None
    return str(path)
