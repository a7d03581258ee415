"""The one loop: a strategy asks for a launch, a backend makes it, and the strategy is told.

A strategy is a generator. `result = yield request` asks for one launch, and `yield from` runs one
strategy inside another. A backend is a function from a request to its result: real nodes, or a
recorded sweep. Studies ask for a `LaunchRequest`, and bags for a batch of tasks.
"""

from collections.abc import Callable, Generator
from typing import TypeVar

Request = TypeVar("Request")
Result = TypeVar("Result")
Outcome = TypeVar("Outcome")


def search(
    strategy: Generator[Request, Result, Outcome], backend: Callable[[Request], Result]
) -> Outcome:
    """Returns what the strategy returns. An error of the backend is raised where it was asked."""
    try:
        request = next(strategy)
        while True:
            try:
                result = backend(request)
            except Exception as error:
                request = strategy.throw(error)
            else:
                request = strategy.send(result)
    except StopIteration as end:
        outcome: Outcome = end.value
        return outcome
