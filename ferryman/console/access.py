"""Operators and their roles, and the protection of the console against requests from other sites."""

import hmac
import ipaddress
import os
import secrets
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal
from urllib.parse import urlsplit

from flask import Request, Response, abort, g, request

from ferryman.errors import FerrymanError

Role = Literal["viewer", "administrator"]
VARIABLES: Mapping[Role, str] = {"administrator": "FERRYMAN_ADMINISTRATORS", "viewer": "FERRYMAN_VIEWERS"}
HOW_TO_OPEN = 'set FERRYMAN_CONSOLE_PASSWORD, which is for the account "admin"'

_COOKIE = "ferryman_token"
_FORWARDED = ("Forwarded", "X-Forwarded-For", "X-Forwarded-Host", "X-Forwarded-Proto", "X-Real-IP", "Via")
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; "
    "connect-src 'self'; form-action 'self'; frame-ancestors 'none'; base-uri 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


@dataclass(frozen=True)
class Operator:
    """Someone who uses the console.

    Args:
        name: The name on the pages and in the audit log.
        role: `viewer`, who can see everything, or `administrator`, who can also change things.
    """

    name: str
    role: Role

    @property
    def may_act(self) -> bool:
        """Whether the operator may change anything."""
        return self.role == "administrator"


Identify = Callable[[dict[str, Any]], Operator | None]
"""The operator of a request, from its WSGI environment."""


@dataclass(frozen=True)
class Account:
    """An operator and the password that signs them in."""

    operator: Operator
    password: str = field(repr=False)


def accounts_in_environment() -> list[Account]:
    """Read the accounts from the environment variables. Raises if one is malformed or named twice."""
    password = os.environ.get("FERRYMAN_CONSOLE_PASSWORD")
    accounts = [Account(Operator("admin", "administrator"), password)] if password else []
    for role, variable in VARIABLES.items():
        for entry in filter(None, map(str.strip, os.environ.get(variable, "").split(","))):
            name, _, password = entry.partition(":")
            if not name or not password:
                raise FerrymanError(f"{variable} must be name:password, with commas between accounts and none in them")
            if any(account.operator.name == name for account in accounts):
                raise FerrymanError(f'{variable}: there are two accounts called "{name}"')
            accounts.append(Account(Operator(name, role), password))
    return accounts


def is_loopback(host: str) -> bool:
    """Return whether a host name or address means this machine."""
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host.lower() == "localhost"
    return (getattr(address, "ipv4_mapped", None) or address).is_loopback


def operator_without_accounts(identify: Identify | None) -> Operator:
    """Return the operator that `identify` names or, without it, the administrator who is at this machine."""
    if identify:
        return identify(request.environ) or abort(403, "Sign in to the site as someone who may use the console.")
    if not _is_local(request):
        abort(403, f"With no accounts the console answers only on this machine; {HOW_TO_OPEN}.")
    return Operator("local", "administrator")


def _is_local(request: Request) -> bool:
    """Return whether the request came straight from this machine.

    The address alone is not enough: another site can point its name at 127.0.0.1, and a local proxy forwards anyone.
    """
    return (
        is_loopback(request.remote_addr or "")
        and is_loopback(_host_name(request.host))
        and not any(header in request.headers for header in _FORWARDED)
    )


def _host_name(host: str) -> str:
    try:
        return urlsplit(f"//{host}").hostname or ""
    except ValueError:
        return ""


def same(given: str | None, known: str) -> bool:
    """Compare two texts in a time that does not depend on where they differ."""
    return hmac.compare_digest((given or "").encode(errors="replace"), known.encode(errors="replace"))


def guard_changes(*, allowed: bool) -> None:
    """Refuse a change that is not `allowed`, or that did not come from one of the console's own forms."""
    if request.method in ("GET", "HEAD", "OPTIONS"):
        return
    if not allowed:
        abort(403, "A viewer cannot change anything. Sign in as an administrator.")
    # Another port or subdomain can plant a cookie, so the browser's word on the origin counts too.
    site, origin = request.headers.get("Sec-Fetch-Site"), request.headers.get("Origin")
    hosts = (request.host, request.headers.get("X-Forwarded-Host"))
    foreign = site != "same-origin" if site else origin is not None and origin.partition("://")[2] not in hosts
    cookie = request.cookies.get(_COOKIE)
    if foreign or not cookie or not same(request.form.get("token"), cookie):
        abort(403, "This form did not come from the console. Go back, reload the page and try again.")


def token() -> str:
    """Return the token that a form must send back to prove that it came from the console."""
    if "token" not in g:
        g.token = request.cookies.get(_COOKIE) or secrets.token_urlsafe(32)
    return str(g.token)


def is_secure() -> bool:
    """Return whether the browser used HTTPS, to the console or to a proxy in front of it."""
    return request.is_secure or request.headers.get("X-Forwarded-Proto") == "https"


def protect(response: Response) -> Response:
    """Add the security headers to a response, and the token's cookie if the page has a form."""
    for name, value in _HEADERS.items():
        response.headers.setdefault(name, value)
    if "token" in g and g.token != request.cookies.get(_COOKIE):
        path = request.script_root or "/"
        response.set_cookie(_COOKIE, g.token, path=path, httponly=True, samesite="Lax", secure=is_secure())
    return response
