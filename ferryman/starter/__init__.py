"""The files that `ferryman init` writes to start a deployment."""
