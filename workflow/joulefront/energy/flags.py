"""The words that qualify an energy figure.

Reference: rules, Energy flags

- `short`: the region is too short for the sensor, so the figure is imprecise.
- `gap`: readings are missing, or the counter was reset. The gap is filled in at the mean power. If
  it is over a quarter of the time, the energy is unknown.
- `stuck`: the counter stood still, which counts as a gap, or the power was constant for 2 minutes.
- `skipped`: failed or implausible readings were left out.
- `unreadable`: the sensor gave nothing usable.
- `shared`: other work used the node's CPUs, beyond about a quarter of a core plus 5% of the
  launch's CPU time. Or the sensor covers GPUs that other jobs may hold, as with a MIG slice, an
  MI300 partition or one die of an MI250. The figure is never ranked.
- `inflated`: the figure is from Slurm's RAPL plugin, which overstates the memory's energy fourfold
  on many Xeons. It is never ranked.
- `duplicate`: the counter repeats another, and is not added.
- `disagrees`: a GPU's counter is over 15% from its summed power readings, which are used instead.
- `assumed_load`: the model lacked the region's CPU time, and used the launch's mean load.
- `raised`: the model gave less than the counters that still worked, and was raised to match them.
"""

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
