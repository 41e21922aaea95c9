"""The stages that move a message, one module each, and the worker that they share."""
