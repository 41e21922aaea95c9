"""The errors that a throw-away server raises."""


class ServerError(RuntimeError):
    """A server, or a program that prepares one, failed."""


class NotInstalled(ServerError):
    """A program is missing and could not be installed."""
