"""Tooling for Ferryman's own development, which is not installed: benchmarks, the fault run and test servers."""
