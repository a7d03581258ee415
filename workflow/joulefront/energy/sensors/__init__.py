"""The kinds of sensor: each is a module with SOURCE and `discover`, listed in `kinds`."""
