"""Keeping workers from acting under settings other than those migrated.

Old and new processes overlap during a deploy. `migrate` stores a fingerprint of each producer and consumer, and a
worker serves only those whose fingerprint in its own settings is the same.
"""

import logging
import os
import socket
import time
from collections.abc import Mapping
from dataclasses import fields
from functools import cache
from hashlib import sha256
from pathlib import Path
from weakref import WeakKeyDictionary

from ferryman.config.declaration import Declaration
from ferryman.config.endpoints import Consumer, Endpoint
from ferryman.config.settings import Settings
from ferryman.errors import FerrymanError
from ferryman.rules import Rules
from ferryman.rules.endpoints import converter_of, envelope_of, rules_of
from ferryman.runtime.worker import Worker
from ferryman.store.connection.database import database
from ferryman.store.messages.endpoints import fingerprints_agree
from ferryman.store.upkeep import deployment

log = logging.getLogger("ferryman")

REPORT_SECONDS = 2.0
_DIGEST_LENGTH = 16
# These say how long to try and when to warn, or name an object of the process. They change no message.
_LEFT_OUT = {"timeout", "limits", "pause_after", "max_backlog", "wait_timeout", "using"}
_FILE_OPTIONS = {"rules", "xslt", "contract"}

_of_workers: WeakKeyDictionary[Worker, dict[str, tuple[float, dict[str, str]]]] = WeakKeyDictionary()
_logged: set[tuple[str, str, str | None]] = set()


def fingerprint(settings: Settings, endpoint: Endpoint) -> str:
    """Return a digest of the endpoint's options, followed by one of its rules, stylesheet and contract.

    The second is left off if the files cannot be read. The stage that needs them then stops and names the mistake.
    """
    options = [settings.name, settings.former_names, settings.broker_name(endpoint), _plain(endpoint)]
    if isinstance(endpoint, Consumer):
        # A worker that does not know of a producer would not suppress it, and so would echo messages back.
        sharing = [it.name for it in settings.producers if it.rules and it.rules == endpoint.rules]
        options.append(sorted([*settings.suppressed_by(endpoint), *sharing]))
    try:
        return _digest(options) + _digest(_files(endpoint))
    except (FerrymanError, OSError):
        return _digest(options)


def is_migrated(settings: Settings, endpoint: Endpoint) -> bool:
    """Return whether the database has this endpoint as these settings have it."""
    migrated = deployment.fingerprints(endpoint.kind).get(endpoint.name)
    return fingerprints_agree(migrated, fingerprint(settings, endpoint))


def of_worker(worker: Worker, kind: str) -> Mapping[str, str]:
    """Return the fingerprint of each of the worker's producers or consumers, by name.

    Every few seconds it also reports those that are not the migrated ones, for `status` to show.
    """
    known = _of_workers.setdefault(worker, {})
    expires, found = known.get(kind, (0.0, {}))
    if time.monotonic() >= expires:
        # Only a fingerprint that lacks its second digest can change, once the endpoint's files can be read.
        whole = {name: it for name, it in found.items() if len(it) > _DIGEST_LENGTH}
        endpoints = worker.settings.endpoints[kind]
        found = {name: whole.get(name) or fingerprint(worker.settings, it) for name, it in endpoints.items()}
        known[kind] = (time.monotonic() + REPORT_SECONDS, found)
        _report(kind, found)
    return found


def may_load(worker: Worker, consumer: Consumer) -> bool:
    """Return whether a reader may go on. If not, it must free its slot, for a worker of the right release."""
    with database.borrowed():
        ours = of_worker(worker, "consumer")[consumer.name]
        return fingerprints_agree(deployment.fingerprints("consumer").get(consumer.name), ours)


def _report(kind: str, ours: Mapping[str, str]) -> None:
    """Record and log the endpoints whose settings in this process are not the migrated ones."""
    migrated = deployment.fingerprints(kind)
    differing = [name for name, it in ours.items() if not fingerprints_agree(migrated.get(name), it)]
    if differing:
        deployment.report_mismatch(kind, differing, f"{socket.gethostname()}:{os.getpid()}")
    for name in differing:
        if (state := (kind, name, migrated.get(name))) not in _logged:
            _logged.add(state)
            log.warning('%s "%s" is left alone: this process has settings other than those migrated', kind, name)


def _digest(value: object) -> str:
    """Return a short digest of a value's `repr`."""
    return sha256(repr(value).encode()).hexdigest()[:_DIGEST_LENGTH]


def _plain(value: object) -> object:
    """Return an option's value in a form that is the same in every process, wherever the release is unpacked."""
    if isinstance(value, Declaration):
        given = ((it, getattr(value, it.name)) for it in fields(value) if it.name not in _LEFT_OUT)  # type: ignore[arg-type]
        return [
            (option.name, Path(each).name if option.name in _FILE_OPTIONS else _plain(each))
            for option, each in given
            if each != option.default
        ]
    if isinstance(value, Rules):
        return [Path(value.path).name, value.format]
    if isinstance(value, Mapping):
        return sorted((name, _plain(each)) for name, each in value.items())
    if isinstance(value, list | tuple):
        return [_plain(each) for each in value]
    if value is None or isinstance(value, str | int | float):
        return value
    return getattr(value, "__qualname__", type(value).__qualname__)


def _files(endpoint: Endpoint) -> list[object]:
    """Return what the endpoint's files say, as this process has loaded them: the disk may hold the next release's."""
    stylesheets = [envelope_of(endpoint).stylesheet]
    paths = [endpoint.xslt, endpoint.contract]
    contents: list[object] = []
    for rules in rules_of(endpoint):
        for spec in converter_of(endpoint, rules).spec.walk():
            contents.append((list(spec.fields), spec.rule.model_dump(exclude={"fields"}, exclude_defaults=True)))
        paths += [rules.xslt, rules.contract]
        stylesheets.append(converter_of(endpoint, rules).envelope.stylesheet)
    paths += [linked for each in stylesheets if each for linked in each.files[1:]]
    return [*contents, *(_file_digest(Path.cwd() / path) for path in paths if path)]


@cache
def _file_digest(path: Path) -> str:
    return sha256(path.read_bytes()).hexdigest()
