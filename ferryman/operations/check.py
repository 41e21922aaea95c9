"""`ferryman check`: finding the faults of a deployment without sending a message."""

import inspect
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import fields, replace
from functools import partial
from typing import Any

from ferryman.config.declaration import find
from ferryman.config.endpoints import Consumer, Endpoint, Producer
from ferryman.config.loading import adopt
from ferryman.config.settings import Settings
from ferryman.config.validation import faults
from ferryman.errors import FerrymanError, describe
from ferryman.findings import Finding
from ferryman.flows import findings as flows
from ferryman.messages import takes_batch
from ferryman.operations import (
    alerts,
    deploy_faults,
    health,
    migrate,
    mirror_faults,
    redis_tls,
    schema_checks,
    server_checks,
    source_faults,
    unused_options,
)
from ferryman.operations.gaps import gap_findings
from ferryman.pipeline.conversion import find_function
from ferryman.rules import Rules
from ferryman.rules import findings as formats
from ferryman.store.connection.database import DATABASE_ERRORS
from ferryman.store.reports import overview
from ferryman.store.upkeep import schema

# A fault in one of these leaves too little to check the rest by. Any other option has a default that will do.
_ESSENTIAL = ("name", "brokers", "producers", "consumers", "events", "setup", "database_url", "redis_url")


def check(settings: Settings) -> list[Finding]:
    """Return every fault in the settings, the database and the servers, errors first.

    The settings need not be valid. A producer, consumer or option that is at fault is left out of the later checks.
    """
    found = faults(settings)
    if found:
        settings = _with_defaults(settings)
        found += faults(settings)
    if not any(finding.location == "settings" for finding in faults(settings)):
        found += _against_servers(settings, _without(settings, found))
    unique = {str(finding): finding for finding in found}
    return sorted(unique.values(), key=lambda finding: finding.severity)


def _against_servers(settings: Settings, sound: Settings) -> list[Finding]:
    """Run the checks that import code or ask a server. `sound` is the settings without their faulty parts."""
    found = _guarded("settings", partial(_adopt, sound))
    with ThreadPoolExecutor(8) as pool:
        servers = [pool.submit(_guarded, "Redis", partial(_redis, sound))]
        for name, broker in sound.brokers.items():
            servers.append(pool.submit(_guarded, f'broker "{name}"', partial(broker.check, name, sound.topology(name))))
        for endpoint in (*settings.producers, *settings.consumers):
            found += _guarded(str(endpoint), partial(_code, endpoint))
        for endpoint in (*sound.producers, *sound.consumers):
            found += _guarded(str(endpoint), partial(unused_options.of_endpoint, sound, endpoint))
        found += _guarded("flows", partial(unused_options.of_jobs, _named(settings)))
        found += redis_tls.findings(sound)
        found += alerts.address_findings(sound)
        if unreachable := _guarded("PostgreSQL", _postgres):
            found += unreachable + _guarded("flows", partial(flows.file_findings, _named(settings)))
        else:
            found += _guarded("PostgreSQL", partial(_database, sound, whole=sound is settings))
            found += _guarded("flows", partial(flows.findings, _named(settings)))
        return found + [finding for server in servers for finding in server.result()]


def _with_defaults(settings: Settings) -> Settings:
    """Return the settings with the default in place of each invalid option that has one."""
    usual = Settings("usual")
    options = [field.name for field in fields(settings) if field.name not in _ESSENTIAL]
    faulty = [name for name in options if faults(replace(usual, **{name: getattr(settings, name)}))]
    return replace(settings, **{name: getattr(usual, name) for name in faulty})


def _without(settings: Settings, found: list[Finding]) -> Settings:
    """Return the settings without the producers and consumers that have a finding."""
    faulty = {finding.location for finding in found} - {"settings"}
    if not faulty:
        return settings
    producers = [it for it in settings.producers if str(it) not in faulty]
    consumers = [replace(it, suppress=()) for it in settings.consumers if str(it) not in faulty]
    return replace(settings, producers=producers, consumers=consumers, events=())


def _named(settings: Settings) -> Settings:
    """Return the settings with every endpoint that has a name, so that events and flows do not miss a faulty one."""
    producers = [it for it in settings.producers if isinstance(it.name, str)]
    return replace(settings, producers=producers, consumers=[c for c in settings.consumers if isinstance(c.name, str)])


def _guarded(location: str, look: Callable[[], Iterable[Finding]]) -> list[Finding]:
    """Run one check, and turn its failure into a finding so that the other checks go on."""
    found: list[Finding] = []
    try:
        found.extend(look())
    except FerrymanError as error:
        found.append(health.finding_of(location, error))
    except DATABASE_ERRORS as error:
        found.append(Finding(location, describe(error).partition("\n")[0]))
    return found


def _adopt(settings: Settings) -> list[Finding]:
    try:
        adopt(settings)
    except Exception as error:  # setup= is the user's
        return [Finding("settings", f"setup= failed: {describe(error)}")]
    return []


def _redis(settings: Settings) -> list[Finding]:
    if unfit := list(server_checks.redis_faults(settings)):
        return unfit
    health.last_tick(settings)
    return []


def _registers() -> list[Finding]:
    schema.require_current()
    return []


def _postgres() -> Iterator[Finding]:
    try:
        overview.now()
    except DATABASE_ERRORS as error:
        cause = "cannot be reached, so tables and triggers are not checked: " + describe(error).partition("\n")[0]
        yield Finding("PostgreSQL", cause, "see that it runs, and that DATABASE_URL is right")


def _database(settings: Settings, whole: bool) -> Iterator[Finding]:
    """Yield the faults of tables, rules and triggers. `whole` says that no endpoint was left out of the settings."""
    yield from server_checks.postgres_faults()
    yield from server_checks.postgres_defaults()
    by_rules = _guarded("rules", partial(formats.findings, settings))
    yield from by_rules
    for producer in settings.producers:
        # A mistake in a rules file has been given with its line.
        if not (producer.rules and any(it.severity == "error" for it in by_rules)):
            yield from _guarded(str(producer), partial(source_faults.findings, producer))
            yield from _guarded(str(producer), partial(unused_options.of_parts, producer))
    if not any(it.severity == "error" for it in by_rules):
        for endpoint in (*settings.producers, *settings.consumers):
            yield from _guarded(str(endpoint), partial(schema_checks.findings, settings, endpoint))
    outdated = _guarded("registers", _registers)
    yield from outdated
    if not outdated:
        # With a producer left out, its triggers would look left over.
        drift = _guarded("registers", partial(health.drift, settings, sources=False))
        yield from (it for it in drift if whole or "left over" not in it.cause)
        yield from health.capture_errors()
        yield from _guarded("mirrors", partial(mirror_faults.findings, settings))
        yield from mirror_faults.waiting_for_an_operator()
        if whole:
            yield from deploy_faults.stranded(migrate.declared(settings))
        yield from gap_findings(settings)


def _code(endpoint: Endpoint) -> Iterator[Finding]:
    """Yield a finding for each of an endpoint's functions that cannot be imported or called."""
    here = str(endpoint)
    if isinstance(endpoint, Producer):
        yield from _function(here, "serializer", endpoint.serializer, ("change",))
        if callable(endpoint.topic):
            yield from _function(here, "topic function", endpoint.topic, ("change",))
    if isinstance(endpoint, Consumer):
        named = endpoint.handlers.values() if isinstance(endpoint.handlers, Mapping) else ()
        for handler in (endpoint.handler, *named):
            yield from _function(here, "handler", handler, ("body", "message"))
        find(endpoint.using)


def _function(location: str, role: str, code: Any, arguments: tuple[str, ...]) -> Iterator[Finding]:
    try:
        function = find_function(code)
    except FerrymanError as error:
        finding = health.finding_of(location, error)
        yield replace(finding, fix=finding.fix or f"correct the {role}'s dotted name, or its module")
        return
    if code is None or isinstance(function, Rules):
        return
    name = code if isinstance(code, str) else getattr(code, "__name__", type(code).__name__)
    if not callable(function):
        yield Finding(location, f'the {role} "{name}" is not a function', "name one")
    elif inspect.iscoroutinefunction(function) or inspect.isgeneratorfunction(function):
        cause = f'the {role} "{name}" is async or a generator, so its body would never run'
        yield Finding(location, cause, "write a plain function")
    else:
        arguments = (f"{arguments[-1]}s",) if takes_batch(function) else arguments
        try:
            inspect.signature(function).bind(*arguments)
        except TypeError as error:
            fix = f"write def {name.replace(':', '.').rpartition('.')[2]}({', '.join(arguments)})"
            yield Finding(location, f'the {role} "{name}" cannot be called: {error}', fix)
        except ValueError:  # a built-in may have no signature
            return
