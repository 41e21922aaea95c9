"""The tables of durable jobs, events and flows' runs."""
