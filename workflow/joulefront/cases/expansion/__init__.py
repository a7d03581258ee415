"""From the lists of a study to its cases."""
