"""Signing in with an account, by HTTP Basic or by the form, and signing out.

A browser keeps sending a Basic password until it is closed. So signing out leaves a cookie that makes the console
ignore that password, and the form replaces the cookie with a signed one that names the account.
"""

from contextlib import suppress
from functools import cache
from hashlib import scrypt

from flask import Blueprint, abort, current_app, g, redirect, render_template, request, url_for
from itsdangerous import BadData, URLSafeTimedSerializer
from werkzeug import Response
from werkzeug.datastructures import WWWAuthenticate
from werkzeug.exceptions import TooManyRequests, Unauthorized

from ferryman.console import access
from ferryman.console.access import Account, Operator
from ferryman.console.guessing import Guesses

SESSION_SECONDS = 12 * 3600
_COOKIE, _SIGNED_OUT = "ferryman_session", "out"

pages = Blueprint("sign_in", __name__)


class Accounts:
    """The accounts of a console, and the wrong passwords that were tried on them."""

    def __init__(self, accounts: list[Account], deployment: str) -> None:
        self._accounts, self._deployment, self._guesses = accounts, deployment, Guesses()

    def operator(self) -> Operator:
        """Return the request's operator. Raises `Unauthorized` or `TooManyRequests`."""
        cookie, given = request.cookies.get(_COOKIE), request.authorization
        if cookie:
            for account in self._accounts:
                with suppress(BadData):
                    _signer(account, self._deployment).loads(cookie, max_age=SESSION_SECONDS)
                    return account.operator
            raise Unauthorized("You are signed out.")
        if given and given.type == "basic" and (found := self.check(given.username or "", given.password or "")):
            return found.operator
        # A page's own refresh must not bring up the browser's dialog.
        basic = WWWAuthenticate("basic", {"realm": "Ferryman", "charset": "UTF-8"})
        challenge = None if "X-Refresh" in request.headers else basic
        raise Unauthorized("Give the name and password of a console account.", www_authenticate=challenge)

    def check(self, name: str, password: str) -> Account | None:
        """Return the account that has this name and password. Raises `TooManyRequests` after wrong ones."""
        account = next((it for it in self._accounts if access.same(name, it.operator.name)), None)
        is_right = account is not None and access.same(password, account.password)
        # The nearest proxy puts the address that it saw last.
        client = request.headers.get("X-Forwarded-For", request.remote_addr or "").rpartition(",")[2].strip()[:100]
        judged = self._guesses.judge(name, password, client, is_account=account is not None, is_right=is_right)
        return account if judged else None

    def session(self, account: Account) -> str:
        """Return the cookie of a session. It ends when the account's password changes, at the latest."""
        return _signer(account, self._deployment).dumps(account.operator.name)


@cache
def _signer(account: Account, deployment: str) -> URLSafeTimedSerializer:
    # The key is slow to derive, so that a stolen cookie is of little use for guessing the password.
    salt = ascii((deployment, account.operator.name)).encode()
    return URLSafeTimedSerializer(scrypt(account.password.encode(errors="replace"), salt=salt, n=2**14, r=8, p=1))


def _accounts() -> Accounts:
    found: Accounts | None = current_app.config["ACCOUNTS"]
    return found or abort(404, "This console has no accounts of its own.")


def _with_cookie(response: Response, value: str) -> Response:
    path = request.script_root or "/"
    response.set_cookie(_COOKIE, value, path=path, httponly=True, samesite="Lax", secure=access.is_secure())
    return response


def form(fault: str | None = None) -> str:
    """Render the form. After signing in, the operator goes on to the page that was asked for."""
    asked = request.full_path if request.method == "GET" and request.blueprint != pages.name else "/"
    return render_template("sign_in.html", fault=fault, then=request.form.get("then", asked))


@pages.get("/sign-in")
def show() -> str:
    """Show the form for signing in."""
    _accounts()
    return form()


@pages.post("/sign-in")
def sign_in() -> Response | tuple[str, int] | tuple[str, int, dict[str, str]]:
    """Check the form's name and password, and start a session."""
    try:
        account = _accounts().check(request.form.get("name", "").strip(), request.form.get("password", ""))
    except TooManyRequests as refusal:
        return form(refusal.description), 429, {"Retry-After": str(refusal.retry_after)}
    if account is None:
        return form("The name or the password is wrong."), 401
    then = request.form.get("then", "")
    is_ours = then.startswith("/") and then[1:2] not in ("/", "\\") and then.isprintable()
    address = request.script_root + then.removesuffix("?") if is_ours else url_for("overview.show")
    return _with_cookie(redirect(address, 303), _accounts().session(account))


@pages.get("/sign-out")
def ask() -> str:
    """Ask whether to sign out."""
    _accounts()
    return render_template("sign_out.html", name=g.operator.name)


@pages.post("/sign-out")
def sign_out() -> Response:
    """End the session, and make the console ignore the password that the browser keeps."""
    _accounts()
    return _with_cookie(redirect(url_for(".show"), 303), _SIGNED_OUT)
