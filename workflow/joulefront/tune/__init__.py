"""From a user's command or batch script to a study, and from its results back to the same form."""
