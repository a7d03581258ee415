"""A time left that counts down steadily, although the estimates behind it jump about."""

import math

# The time in which most of a revision is taken in, as a share of the time left.
_RESPONSE, _QUICKEST_S, _SLOWEST_S = 0.1, 2.0, 120.0
# It rises only for estimates that stay this far above it. For lesser ones it slows down or waits.
_RISES_AT, _RISES_UNTIL, _SLACK_S = 1.3, 1.05, 5.0
_STEPS_S = ((55, 5), (3570, 60), (36000, 600), (math.inf, 3600))  # up to so long, in such steps


class Countdown:
    def __init__(self) -> None:
        self.share_done: float | None = None  # since the time left became known; it never falls
        self._left_s: float | None = None
        self._now = self._done = 0.0
        self._low_since: float | None = None
        self._is_rising = False

    def update(self, now: float, estimate_s: float | None) -> float | None:
        """The time left to show at `now`. An estimate that has run out is unknown."""
        passed_s, self._now = now - self._now, now
        if estimate_s is None or estimate_s <= 0:
            self._left_s = self.share_done = self._low_since = None
            self._is_rising, self._done = False, 0.0
            return None
        if self._left_s is None:
            self._left_s = estimate_s
        else:
            self._left_s = self._revised(self._left_s, estimate_s, passed_s)
            self._done += (1 - self._done) * passed_s / (passed_s + self._left_s)
        self.share_done = self._done
        return self._left_s

    def _revised(self, before_s: float, estimate_s: float, passed_s: float) -> float:
        response_s = min(max(_RESPONSE * min(before_s, estimate_s), _QUICKEST_S), _SLOWEST_S)
        if estimate_s <= _RISES_AT * before_s + _SLACK_S:
            self._low_since = None
        elif self._low_since is None:
            self._low_since = self._now
        elif self._now - self._low_since >= response_s:
            self._is_rising = True
        self._is_rising &= estimate_s > _RISES_UNTIL * before_s
        counted_s = max(before_s - passed_s, 0)
        revised_s = estimate_s + (counted_s - estimate_s) * math.exp(-passed_s / response_s)
        if before_s >= estimate_s:  # it does not count past an estimate that stands still
            return max(revised_s, estimate_s)
        return max(revised_s if self._is_rising else min(revised_s, before_s), 1e-3)


def rounded_duration(seconds: float) -> str:
    """No finer than an estimate deserves: `35 s`, `4 min`, `2 h 10 min`."""
    step = next(step for limit, step in _STEPS_S if seconds < limit)
    minutes, rest = divmod(max(round(seconds / step), 1) * step, 60)
    parts = zip((*divmod(minutes, 60), rest), ("h", "min", "s"), strict=True)
    return " ".join(f"{count} {unit}" for count, unit in parts if count)


def time_left(seconds: float | None, is_bound: bool = False, then: str = "") -> str:
    """`then` is the work that the time does not cover. An unknown time is left out."""
    if seconds is None:
        return ""
    text = f"{'up to' if is_bound else 'about'} {rounded_duration(seconds)} left"
    return f"{text}, then {then}" if then else text
