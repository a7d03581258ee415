"""The words that qualify an energy figure. docs/energy.md says what each means."""

SHORT = "short"
GAP = "gap"
STUCK = "stuck"
SKIPPED = "skipped"
UNREADABLE = "unreadable"
SHARED = "shared"
DUPLICATE = "duplicate"
DISAGREES = "disagrees"
INFLATED = "inflated"
ASSUMED_LOAD = "assumed_load"
RAISED = "raised"

KNOWN_WRONG = frozenset({SHARED, INFLATED})  # such a figure is kept, and never ranked
