"""The two deployments under test: a source that sends, and a sink that applies."""
