"""Durable, resumable jobs with progress, and the events that start them."""
