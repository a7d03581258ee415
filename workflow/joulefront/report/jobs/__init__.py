"""Past jobs, for the terminal and as a page."""
