"""One launch: its folder, command, supervisor and output, and the monitor on each node."""
