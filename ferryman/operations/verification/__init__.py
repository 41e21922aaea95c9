"""The parts of `ferryman verify`. The job that drives them is `operations.verify`."""
