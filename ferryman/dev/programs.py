"""Finding the servers' programs, and installing those that are missing.

Downloads go into Ferryman's cache. Debian's packages change the whole machine, so they need the user's consent.
"""

import fcntl
import os
import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from .errors import NotInstalled, ServerError
from .process import run

CONSENT_VARIABLE = "FERRYMAN_INSTALL_PACKAGES"
_POLICY = Path("/usr/sbin/policy-rc.d")


def cache_directory() -> Path:
    """Return the folder in which downloaded programs are kept."""
    directory = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "ferryman"
    directory.mkdir(parents=True, exist_ok=True)
    return directory


@contextmanager
def exclusively(name: str) -> Iterator[None]:
    """Keep this user's other processes out of the same download or installation."""
    with (cache_directory() / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def which(program: str, *first: Path) -> Path | None:
    """Find a program in the given directories, on PATH, or where Debian puts daemons."""
    found = shutil.which(program, path=os.pathsep.join([*map(str, first), *os.get_exec_path(), "/usr/sbin"]))
    return Path(found) if found else None


def require(
    program: str, *, debian: str, conda: str | None = None, find: Callable[[], Path | None] | None = None
) -> Path:
    """Return a program's path. If it is missing, install it from Debian (as root, with consent) or conda-forge."""

    def locate() -> Path | None:
        if found := find() if find else which(program):
            return found
        prefix = _conda_prefix(program)
        return prefix / "bin" / program if (prefix / ".complete").exists() else None

    if found := locate():
        return found
    failures = []
    with exclusively("install"):
        installers: list[Callable[[], None]] = [lambda: install_from_debian(debian)]
        if conda:
            installers.append(lambda: _install_from_conda(conda, _conda_prefix(program)))
        for install in installers:
            try:
                if not locate():  # another process may have installed it while this one waited
                    install()
            except (ServerError, OSError) as error:
                failures.append(f"\n- {error}")
            if found := locate():
                return found
    raise NotInstalled(
        f"{program} is missing and could not be installed. Install it (on Debian: sudo apt-get install {debian}) "
        f"and put it on PATH.{''.join(failures)}"
    )


def install_from_debian(*packages: str) -> None:
    """Install system packages with apt-get, if the user has agreed to that, and raise `NotInstalled` otherwise."""
    if os.geteuid() != 0 or not which("apt-get"):
        raise NotInstalled("Debian's packages need apt-get and root")
    if os.environ.get(CONSENT_VARIABLE) != "1":
        raise NotInstalled(f"Ferryman runs apt-get only if you allow it: set {CONSENT_VARIABLE}=1")
    print(f"Installing {', '.join(packages)} from Debian", file=sys.stderr)
    env = {"DEBIAN_FRONTEND": "noninteractive"}
    apt = ["apt-get", "-q", "-y", "-o", "DPkg::Lock::Timeout=300"]
    with _no_services_started():
        run([*apt, "update"], env=env)
        run([*apt, "install", "--no-install-recommends", *packages], env=env)


@contextmanager
def _no_services_started() -> Iterator[None]:
    """Keep Debian from starting the servers that it installs. An administrator's own policy script is left alone."""
    if _POLICY.exists():
        yield
        return
    _POLICY.write_text("#!/bin/sh\nexit 101\n")
    try:
        _POLICY.chmod(0o755)
        yield
    finally:
        _POLICY.unlink()


def _conda_prefix(program: str) -> Path:
    # Root runs PostgreSQL as another user, who cannot enter root's home.
    return (Path("/var/cache/ferryman") if os.geteuid() == 0 else cache_directory()) / "conda" / program


def _install_from_conda(package: str, prefix: Path) -> None:
    conda = which("micromamba") or which("mamba") or which("conda")
    if conda is None:
        raise NotInstalled("conda-forge's packages need micromamba, mamba or conda")
    print(f"Installing {package} from conda-forge into {prefix}", file=sys.stderr)
    shutil.rmtree(prefix, ignore_errors=True)
    # By default conda keeps its downloads, and a list of environments, in the user's home. Micromamba has no option
    # against that list, so it gets a home in the cache, and is told where the user's mirrors and logins are.
    downloads = prefix.parent / ".downloads"
    downloads.mkdir(parents=True, exist_ok=True)
    env = {
        "CONDA_PKGS_DIRS": str(downloads / "pkgs"),
        "MAMBA_ROOT_PREFIX": str(downloads),
        "XDG_CACHE_HOME": str(downloads),
        "HOME": str(downloads),
    }
    for variable, name in (("CONDARC", ".condarc"), ("MAMBARC", ".mambarc"), ("NETRC", ".netrc")):
        if variable not in os.environ and (Path.home() / name).exists():
            env[variable] = str(Path.home() / name)
    channel = ["--override-channels", "--channel", "conda-forge"]
    run([conda, "create", "--yes", "--prefix", prefix, *channel, package], env=env)
    (prefix / ".complete").touch()
