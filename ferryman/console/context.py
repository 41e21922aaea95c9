"""Reading a request's fields and operator, and passing a notice on to the next page."""

from typing import Any, Literal

from flask import abort, current_app, g, redirect, request
from werkzeug import Response

from ferryman.config.settings import Settings
from ferryman.console.access import Operator, is_secure
from ferryman.console.watch import StatusCache
from ferryman.errors import FerrymanError, storable
from ferryman.store.reports.message_filter import MAX_ID

PAGE_ROWS = 50
_NOTICE = "ferryman_notice"


def settings() -> Settings:
    """Return the deployment's settings."""
    found: Settings = current_app.config["SETTINGS"]
    return found


def watch() -> StatusCache:
    """Return the console's cache of the deployment's status."""
    found: StatusCache = current_app.config["WATCH"]
    return found


def administrator() -> str:
    """Return the operator's name for the audit log, or refuse the request if they are a viewer."""
    operator: Operator = g.operator
    if not operator.may_act:
        abort(403, "A viewer cannot change anything. Sign in as an administrator.")
    return f"{operator.name} (console)"


def text(name: str) -> str | None:
    """Return a field of the query or the form, or None if it is absent or empty."""
    return storable(request.values.get(name, "")) or None


def whole(given: str) -> int:
    """Return the number in a field, which may be written as the pages print an id: `#3`."""
    digits = given.strip().removeprefix("#")
    if not (digits.isascii() and digits.isdigit() and len(digits) < 20 and int(digits) <= MAX_ID):
        raise FerrymanError(f'"{given[:50]}" is not a whole number')
    return int(digits)


def number(name: str) -> int | None:
    """Return a field as a whole number, or None if it is absent or empty."""
    return whole(given) if (given := text(name)) else None


def done(notice: str, address: str, tone: Literal["good", "warn"] = "good") -> Response:
    """Go to a page that says what was done, or with `warn` what was not.

    The notice travels in a cookie, so that no link can put words on a page.
    """
    response = redirect(address, 303)
    path = request.script_root or "/"
    said = f"{tone} {notice[:1].upper()}{notice[1:300].removesuffix('.')}."
    response.set_cookie(_NOTICE, said, 60, path=path, httponly=True, samesite="Lax", secure=is_secure())
    return response


def notice() -> tuple[str, str] | None:
    """Return the tone and the text that `done` left for this page."""
    g.noticed = _NOTICE in request.cookies and "X-Refresh" not in request.headers
    tone, _, said = request.cookies.get(_NOTICE, "").partition(" ")
    return ("good" if tone == "good" else "warn", said) if g.noticed else None


def forget_notice(response: Any) -> Any:
    """Delete the notice's cookie once a page has shown it."""
    if g.get("noticed"):
        response.delete_cookie(_NOTICE, path=request.script_root or "/")
    return response
