"""The application's tables: their definitions, the triggers on them, and reading rows as documents."""
