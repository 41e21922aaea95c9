"""What `ferryman init` writes."""
