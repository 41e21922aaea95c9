"""Workers that hold a lease, and running users' code inside them with a time limit."""
