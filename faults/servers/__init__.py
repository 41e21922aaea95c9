"""Servers that only the fault run needs. Each runs only around the fault that uses it."""
