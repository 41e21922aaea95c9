"""Step flows from configuration: their definitions, the engine that runs them, and the steps."""
