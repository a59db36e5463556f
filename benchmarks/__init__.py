"""Speed against peers. `make bench` runs every suite; docs/benchmarks.md gives the method."""
