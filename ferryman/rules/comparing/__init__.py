"""Comparing messages with the tables that a mirror or rules write, without writing anything."""
