"""What runs only from a checkout, and is never installed: benchmarks, experiments and recipes."""
