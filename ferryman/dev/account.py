"""The account that runs servers which refuse to run as root."""

import os
import pwd
from contextlib import suppress
from pathlib import Path
from typing import Any

from .errors import ServerError

Account = pwd.struct_passwd


def unprivileged() -> Account | None:
    """Return the account to switch to, or None if this process is not root and need not switch."""
    if os.geteuid() != 0:
        return None
    for name in ("postgres", "nobody"):
        with suppress(KeyError):
            return pwd.getpwnam(name)
    raise ServerError('this server cannot run as root, and there is no user "postgres" or "nobody" to run it as')


def switch_to(account: Account | None) -> dict[str, Any]:
    """Return the arguments that make `subprocess` run a child under the account."""
    return {"user": account.pw_uid, "group": account.pw_gid, "extra_groups": []} if account else {}


def hand_over(directory: Path, account: Account | None) -> None:
    """Make the account the owner of a directory, so that a server can write there."""
    if account is None:
        return
    for parent in directory.parents:
        status = parent.stat()
        searchable = status.st_mode & 0o001 or (status.st_gid == account.pw_gid and status.st_mode & 0o010)
        if not searchable and status.st_uid != account.pw_uid:
            raise ServerError(
                f'this server cannot run as root, and user "{account.pw_name}" may not enter {parent}; '
                f"choose another directory than {directory}, or run as an ordinary user"
            )
    os.chown(directory, account.pw_uid, account.pw_gid)
