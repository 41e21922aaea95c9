"""What a finished job of Ferryman's own came to, in a few words for the tables of jobs."""

from ferryman.operations.jobs import JobState
from ferryman.operations.verify import report_of


def outcomes(job: JobState) -> list[tuple[str, str]]:
    """Return a tone and a phrase for each thing that the status `done` leaves unsaid."""
    if job.status != "done" or not isinstance(job.result, dict):
        return []
    if job.kind == "verify":
        report = report_of(job.result)
        tone = "bad" if report.differences else "warn" if report.is_undecided or report.pending else "good"
        return [(tone, report.outcome), *([("busy", f"{report.repaired:,} repaired")] if report.repaired else [])]
    if job.kind == "bulk":
        skipped = sum(job.result.get(reason, 0) for reason in ("overtaken", "pending", "finished", "erased"))
        return [("warn", f"{skipped:,} skipped")] if skipped else []
    return []
