"""Connections to PostgreSQL, their transactions and settings, and how data crosses them."""
