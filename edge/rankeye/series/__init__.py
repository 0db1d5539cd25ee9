"""Windows over a series of sensor readings, and their features (docs/bundle-machine.md)."""
