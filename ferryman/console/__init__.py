"""The operator's console: a WSGI application, served by `ferryman console` or mounted in another site."""

from importlib.util import find_spec

from ferryman.errors import missing_extra

if not all(map(find_spec, ("flask", "gunicorn", "prometheus_client"))):
    raise missing_extra("the console", "console")

from ferryman.console.access import Operator
from ferryman.console.app import application

__all__ = ["Operator", "application"]
