"""The registers in PostgreSQL: their models, their SQL and their migrations."""
