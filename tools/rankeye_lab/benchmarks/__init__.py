"""rankeye beside its peers, on real data: `make bench`. docs/benchmarks.md gives the method."""
