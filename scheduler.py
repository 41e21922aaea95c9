"""The clock process: APScheduler triggers the dispatcher actors. Run it with `python scheduler.py`."""

from datetime import UTC, datetime

from apscheduler.schedulers.blocking import BlockingScheduler

import actors

if __name__ == "__main__":
    with actors.clock() as interval:
        scheduler = BlockingScheduler(timezone=UTC)
        # The first tick is now, and a late one still counts.
        scheduler.add_job(
            actors.tick, "interval", seconds=interval, next_run_time=datetime.now(UTC), misfire_grace_time=None
        )
        scheduler.start()
