"""Writing rows that arrive in any order: what stands in their way, and how rows make room for each other."""
