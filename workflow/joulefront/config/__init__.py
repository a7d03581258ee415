"""The models of a study."""
