"""Claims, judged from the result tables and linked to their evidence in the graph."""

# In a results folder.
LITERATURE_GRAPH = "state/literature.ttl"
STAMP = "state/claims.done"  # exists while the verdicts are those of the config's claims
