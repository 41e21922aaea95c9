"""What machines ask: /healthz and /metrics."""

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
    """With `?live` it says only that this process answers: restarting it would mend no failed message."""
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
    registry = CollectorRegistry()
    registry.register(Metrics(context.watch()))
    return Response(generate_latest(registry), content_type="text/plain; version=0.0.4; charset=utf-8")
