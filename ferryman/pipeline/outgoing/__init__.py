"""The stages that take a change from the outbox to a broker: serialize, then publish."""
