"""`Mirror`: a handler that keeps a table equal to a topic, with no rules."""
