"""The routes for monitoring systems: /healthz and /metrics."""

from dataclasses import asdict

from flask import Blueprint, Response, g, jsonify, request
from prometheus_client import CollectorRegistry, generate_latest

from ferryman.console import context
from ferryman.console.metrics import Metrics
from ferryman.errors import FerrymanError, describe
from ferryman.findings import Finding
from ferryman.store.connection.database import DATABASE_ERRORS, database

pages = Blueprint("probes", __name__)


@pages.get("/healthz")
def healthz() -> tuple[Response, int]:
    """Answer 503 if a finding is an error, and otherwise 200.

    With `?live` it always answers 200. That suits a probe that restarts the process, which would mend no finding.
    """
    findings: list[Finding] = []
    try:
        if "live" not in request.args:
            with database.borrowed():
                findings = context.watch().status(max_age=0 if g.operator else 1, probe=True).findings
    except (FerrymanError, *DATABASE_ERRORS) as error:
        findings = [Finding("PostgreSQL", describe(error))]
    healthy = all(finding.severity != "error" for finding in findings)
    details = {"findings": [asdict(finding) for finding in findings]} if g.operator else {}
    return jsonify(status="ok" if healthy else "failing", **details), 200 if healthy else 503


@pages.get("/metrics")
def metrics() -> Response:
    """Answer with the metrics in Prometheus's text format."""
    registry = CollectorRegistry()
    registry.register(Metrics(context.watch()))
    return Response(generate_latest(registry), content_type="text/plain; version=0.0.4; charset=utf-8")
