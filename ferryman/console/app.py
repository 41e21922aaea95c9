"""The console's WSGI application."""

from collections.abc import Iterable
from contextlib import ExitStack, nullcontext, suppress
from typing import Any

from flask import Flask, Response, g, make_response, render_template, request
from jinja2 import StrictUndefined
from werkzeug.exceptions import HTTPException

from ferryman.config.loading import load_settings
from ferryman.config.settings import Settings
from ferryman.console import (
    access,
    banner,
    context,
    controls,
    erasure,
    overview,
    probes,
    registers,
    search,
    spelling,
    triage,
    wording,
    work,
)
from ferryman.console.watch import StatusCache
from ferryman.errors import FerrymanError, describe
from ferryman.masking import masked
from ferryman.operations.messages import NoSuchMessage
from ferryman.operations.shown import Changed
from ferryman.store.connection.database import DATABASE_ERRORS, database
from ferryman.store.upkeep import schema


def application(
    settings: Settings | None = None, *, identify: access.Identify | None = None, prefix: str = ""
) -> Flask:
    """The console of the deployment that `FERRYMAN_SETTINGS` names.

    `identify` lets the host site's own sign-in stand for the console's accounts. `prefix` is for a host that leaves
    the prefix in the path, instead of moving it to SCRIPT_NAME.
    """
    app = Flask(__package__)
    settings = settings or load_settings()
    app.config.update(SETTINGS=settings, WATCH=StatusCache(settings), MAX_CONTENT_LENGTH=2**20)
    app.jinja_options = {"trim_blocks": True, "lstrip_blocks": True, "undefined": StrictUndefined}
    app.jinja_env.filters.update(wording.FILTERS, spelt=spelling.spelt, masked=masked)
    app.jinja_env.globals.update(
        token=access.token, notice=context.notice, lines=banner.lines, deployment=settings.name
    )
    accounts = access.accounts_in_environment()

    @app.before_request
    def admit() -> None:
        g.operator, g.resources = None, ExitStack()
        # A load balancer has no password, and learns from /healthz only whether all is well.
        public = request.endpoint in ("probes.healthz", "static") and (accounts or identify)
        with suppress(HTTPException) if public else nullcontext():
            g.operator = access.operator_of(request, accounts, identify)
        if g.operator:
            access.guard_changes(g.operator)
        if request.endpoint and request.endpoint != "static" and request.blueprint != "probes":
            g.resources.enter_context(database.borrowed())
            schema.require_current()

    app.teardown_request(lambda _: g.pop("resources", ExitStack()).close())
    app.after_request(access.protect)
    app.after_request(context.forget_notice)
    for kind in (HTTPException, FerrymanError, *DATABASE_ERRORS):
        app.register_error_handler(kind, _explain)
    for module in (overview, search, registers, triage, erasure, work, controls, probes):
        app.register_blueprint(module.pages)
    if prefix := prefix.strip("/"):
        app.wsgi_app = _under(f"/{prefix}", app.wsgi_app)  # type: ignore[method-assign]
    return app


def _explain(error: Exception) -> Response:
    headers = []
    if isinstance(error, HTTPException):
        code, title, cause = error.code or 500, error.name, error.description
        headers = [pair for pair in error.get_headers() if pair[0] != "Content-Type"]
    elif isinstance(error, NoSuchMessage):
        code, title, cause = 404, "Not Found", describe(error)
    elif isinstance(error, Changed):
        code, title, cause = 409, "This has changed since it was shown", describe(error)
    elif isinstance(error, FerrymanError):
        code, title, cause = 400, "That cannot be done", describe(error)
    else:
        code, title, cause = 503, "PostgreSQL does not answer", describe(error)
    return make_response(render_template("error.html", title=title, cause=cause), code, headers)


def _under(prefix: str, inner: Any) -> Any:
    def moved(environ: dict[str, Any], start_response: Any) -> Iterable[bytes]:
        path = environ.get("PATH_INFO", "")
        if f"{path}/".startswith(f"{prefix}/"):
            environ = environ | {
                "SCRIPT_NAME": environ.get("SCRIPT_NAME", "") + prefix,
                "PATH_INFO": path[len(prefix) :],
            }
        response: Iterable[bytes] = inner(environ, start_response)
        return response

    return moved
