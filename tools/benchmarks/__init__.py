"""Ferryman's benchmark: `python -m tools.benchmarks --help`. docs/performance.md has the method and the results."""
