"""What goes wrong with a throw-away server."""


class ServerError(RuntimeError):
    """A server, or a program that prepares one, failed."""


class NotInstalled(ServerError):
    """A program is missing and could not be installed."""
