"""Where the energy and the core-hours of past jobs went."""
