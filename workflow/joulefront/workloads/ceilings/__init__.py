"""What this node can do at most: streaming bandwidth and the FMA peak."""
