"""The stages that take a message from a broker to its handler: load, then deserialize."""
