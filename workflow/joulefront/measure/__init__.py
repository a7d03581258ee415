"""Cases, launchers and the runner."""
