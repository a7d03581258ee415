"""`joulefront doctor --verify`: studies of a small probe, and judges of their journals."""
