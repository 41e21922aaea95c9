"""The outbox and the inbox: their queues, leases and history, and every transition of a message."""
