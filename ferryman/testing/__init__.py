"""Testing an application."""
