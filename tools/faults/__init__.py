"""The fault run: real processes and servers, broken on purpose while writers work. See docs/faults.md."""
