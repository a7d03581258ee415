"""Where launches run. Each scheduler gives the same interface."""
