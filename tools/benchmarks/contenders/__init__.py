"""The programs that are compared, and how the benchmark starts, holds and releases each."""
