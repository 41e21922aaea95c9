"""What a deployment's settings module declares, how it is found, and how it is checked."""
