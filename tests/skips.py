"""The end of a run says which tests did not run, and what would let them."""

from collections import Counter

NO_DATA = "no reference data"


def summary(reasons, leaves_out_slow):
    """The lines to print, given the reason of each test that skipped."""
    counts = Counter(NO_DATA if reason.startswith(NO_DATA) else reason for reason in reasons)
    lines = []
    if count := counts.pop(NO_DATA, 0):
        lines += [
            f"{count:4} skipped: they need other people's data, which is not in the repository.",
            "     Each area's own cases ran without it. CONTRIBUTING.md says where the data goes.",
        ]
    lines += [f"{count:4} skipped: {reason}" for reason, count in counts.most_common()]
    if leaves_out_slow:
        lines.append("`make test-slow` runs the rest: long tests, and those that need idle cores.")
    return lines
