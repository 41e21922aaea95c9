"""A throw-away certificate authority."""

from dataclasses import dataclass, field
from pathlib import Path

from .process import run
from .programs import require

CLIENT_NAME = "client"


@dataclass(frozen=True)
class Certificates:
    """The certificates and keys as PEM texts.

    They are also kept in `directory` as ca.pem, server.pem, server.key, client.pem and client.key.
    """

    directory: Path
    ca: str = field(repr=False)
    server_cert: str = field(repr=False)
    server_key: str = field(repr=False)
    client_cert: str = field(repr=False)
    client_key: str = field(repr=False)


def issue(directory: Path, server_names: str) -> Certificates:
    """Make an authority, a certificate for the server's subjectAltName and one for a client, unless they exist."""
    if not (directory / "client.pem").exists():
        directory.mkdir(mode=0o700, exist_ok=True)
        # An empty configuration, because the machine's own would mark every certificate as an authority.
        (directory / "openssl.cnf").write_text("[req]\ndistinguished_name=name\n[name]\n")
        _sign(directory, "ca", "basicConstraints=critical,CA:TRUE", "keyUsage=critical,keyCertSign")
        _sign(directory, "server", "basicConstraints=CA:FALSE", f"subjectAltName={server_names}")
        _sign(directory, CLIENT_NAME, "basicConstraints=CA:FALSE")
    files = ("ca.pem", "server.pem", "server.key", "client.pem", "client.key")
    return Certificates(directory, *((directory / name).read_text() for name in files))


def _sign(directory: Path, name: str, *extensions: str) -> None:
    argv = [str(require("openssl", debian="openssl", conda="openssl")), "req", "-x509", "-config", "openssl.cnf"]
    argv += ["-newkey", "rsa:2048", "-nodes", "-days", "3650", "-subj", f"/CN={name}"]
    argv += ["-keyout", f"{name}.key", "-out", f"{name}.pem"]
    if name != "ca":
        argv += ["-CA", "ca.pem", "-CAkey", "ca.key"]
        extensions += ("authorityKeyIdentifier=keyid",)
    for extension in ("subjectKeyIdentifier=hash", *extensions):
        argv += ["-addext", extension]
    run(argv, cwd=directory)
