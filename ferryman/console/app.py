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
    gaps,
    job_actions,
    outcomes,
    overview,
    probes,
    registers,
    search,
    sign_in,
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
from ferryman.store.connection.database import DATABASE_ERRORS, database, sqlstate
from ferryman.store.upkeep import schema


def application(
    settings: Settings | None = None, *, identify: access.Identify | None = None, prefix: str = ""
) -> Flask:
    """Return the console as a WSGI application.

    Args:
        settings: The deployment. By default the one that `FERRYMAN_SETTINGS` names.
        identify: Takes a request's WSGI environment, and returns its `Operator` or None to refuse. It lets the host
            site's own sign-in stand for the console's accounts.
        prefix: The console's path, for a host that leaves it in PATH_INFO instead of moving it to SCRIPT_NAME.
    """
    app = Flask(__package__)
    settings = settings or load_settings()
    app.config.update(SETTINGS=settings, WATCH=StatusCache(settings), MAX_CONTENT_LENGTH=2**20)
    app.jinja_options = {"trim_blocks": True, "lstrip_blocks": True, "undefined": StrictUndefined}
    app.jinja_env.filters.update(wording.FILTERS, spelt=spelling.spelt, masked=masked)
    app.jinja_env.globals.update(
        token=access.token, notice=context.notice, lines=banner.lines, deployment=settings.name
    )
    app.jinja_env.globals.update(outcomes=outcomes.outcomes)
    listed = access.accounts_in_environment()
    accounts = app.config["ACCOUNTS"] = sign_in.Accounts(listed, settings.name) if listed and not identify else None

    @app.before_request
    def admit() -> None:
        g.operator, g.resources = None, ExitStack()
        if accounts and request.endpoint in ("sign_in.show", "sign_in.sign_in", "static"):
            access.guard_changes(allowed=True)
            return
        # A load balancer has no password, and learns from /healthz only whether all is well.
        public = request.endpoint in ("probes.healthz", "static") and (accounts or identify)
        with suppress(HTTPException) if public else nullcontext():
            g.operator = accounts.operator() if accounts else access.operator_without_accounts(identify)
        if g.operator:
            access.guard_changes(allowed=g.operator.may_act or request.blueprint == "sign_in")
        if request.endpoint and request.endpoint != "static" and request.blueprint not in ("probes", "sign_in"):
            g.resources.enter_context(database.borrowed())
            schema.require_current()

    app.teardown_request(lambda _: g.pop("resources", ExitStack()).close())
    app.after_request(access.protect)
    app.after_request(context.forget_notice)
    for kind in (HTTPException, FerrymanError, *DATABASE_ERRORS):
        app.register_error_handler(kind, _explain)
    for module in (overview, search, registers, triage, erasure, work, job_actions, controls, gaps, sign_in, probes):
        app.register_blueprint(module.pages)
    if prefix := prefix.strip("/"):
        app.wsgi_app = _under(f"/{prefix}", app.wsgi_app)  # type: ignore[method-assign]
    return app


def _explain(error: Exception) -> Response:
    """Return the page for an error, with the HTTP status that fits it."""
    headers = []
    if isinstance(error, HTTPException):
        code, title, cause = error.code or 500, error.name, error.description
        headers = [pair for pair in error.get_headers() if pair[0] != "Content-Type"]
        if code == 401:
            return make_response(sign_in.form(), code, headers)
    elif isinstance(error, NoSuchMessage):
        code, title, cause = 404, "Not Found", describe(error)
    elif isinstance(error, Changed):
        code, title, cause = 409, "This has changed since it was shown", describe(error)
    elif isinstance(error, FerrymanError):
        code, title, cause = 400, "That cannot be done", describe(error)
    elif (sqlstate(error) or "").startswith("22"):  # a value that PostgreSQL cannot take, as in another encoding
        code, title, cause = 400, "PostgreSQL cannot search for that", describe(error)
    else:
        code, title, cause = 503, "PostgreSQL does not answer", describe(error)
    return make_response(render_template("error.html", title=title, cause=cause), code, headers)


def _under(prefix: str, inner: Any) -> Any:
    """Wrap a WSGI application so that `prefix` is moved from each request's path to its SCRIPT_NAME."""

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
