"""Keeping Ferryman's own schema in order: migrations, partitions, expiry and removal."""
