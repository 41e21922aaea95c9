"""What a finished job of Ferryman's own came to, in a few words for the tables of jobs."""

import msgspec

from ferryman.operations.jobs import JobState
from ferryman.operations.verification.report import VerifyReport


def report_of(result: object) -> VerifyReport:
    """Return a verification's stored result as its report."""
    return msgspec.convert(result, VerifyReport)


def outcomes(job: JobState) -> list[tuple[str, str]]:
    """Return a tone and a phrase for each thing that the status `done` leaves unsaid."""
    if job.status != "done" or not isinstance(job.result, dict):
        return []
    if job.kind == "verify":
        report = report_of(job.result)
        tone = "bad" if report.differences else "warn" if report.unknown or report.pending else "good"
        return [(tone, report.outcome), *([("busy", f"{report.registered:,} repaired")] if report.registered else [])]
    if job.kind == "bulk":
        skipped = sum(job.result.get(reason, 0) for reason in ("overtaken", "pending", "finished", "erased"))
        return [("warn", f"{skipped:,} skipped")] if skipped else []
    return []
