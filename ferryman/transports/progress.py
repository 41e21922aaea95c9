"""Telling a slow broker from a dead one, while a sender waits for confirmations."""

import threading
import time
from collections.abc import Callable

from ferryman.errors import FerrymanError

SILENCE_SECONDS = 4.5
"""A broker that gives no sign of life for this long is unavailable."""
PROBE_INTERVAL_SECONDS = 1.0
STALL_SECONDS = 15.0
"""How long a broker that is alive may take to confirm even a small message."""
_UNSEEN_BYTES_PER_SECOND = 4096
"""Bytes that wait in the buffers along the way show no progress, so each 4 kB adds a second to `STALL_SECONDS`."""


class ProgressWatch:
    """Decides when to stop waiting for confirmations.

    Giving up on a broker that is only slow would send its messages twice, or never get a large one through. So the
    wait goes on for as long as there is progress. When there is none, the broker is probed on another connection,
    which does not queue behind the messages. If the probe gets no answer either, that is an outage within seconds.
    If it does, the broker has longer, but not for ever, because the sender's own connection may be the broken one.

    Args:
        probe: Asks the broker whether it can take messages, and raises `Outage` if not. It runs in another thread.
        size: How many bytes await confirmation.
        longest_stall: The most seconds that a broker which is alive may go without progress.
    """

    def __init__(self, probe: Callable[[], None], size: int, longest_stall: float) -> None:
        self._probe = probe
        self._stall_limit = min(STALL_SECONDS + size / _UNSEEN_BYTES_PER_SECOND, longest_stall)
        self._progress_at = self._alive_at = self._probed_at = time.monotonic()
        self._probing = False
        self._probe_failure: str | None = None

    def note_progress(self) -> None:
        """Record that a message was confirmed, or that more bytes have left."""
        self.note_alive()
        self._progress_at = max(self._progress_at, self._alive_at)

    def note_alive(self) -> None:
        """Record a sign of life that is not progress, such as a heartbeat."""
        self._alive_at, self._probe_failure = time.monotonic(), None

    def expect_nothing_until(self, moment: float) -> None:
        """Record that the broker has announced a pause until `moment`, on the monotonic clock."""
        self._progress_at = max(self._progress_at, moment)

    def reason_to_give_up(self) -> str | None:
        """Return why the wait should end, or None. Call it several times a second, since it starts the probes."""
        now = time.monotonic()
        if now - self._alive_at > SILENCE_SECONDS:
            return self._probe_failure or f"nothing was confirmed, and it has not answered for {SILENCE_SECONDS} s"
        if now - self._progress_at > max(self._stall_limit, SILENCE_SECONDS):
            return f"it answers, but has confirmed nothing for {self._stall_limit:.0f} s"
        if not self._probing and now - max(self._alive_at, self._probed_at) > PROBE_INTERVAL_SECONDS:
            self._probing, self._probed_at = True, now
            threading.Thread(target=self._run_probe, name="ferryman-probe", daemon=True).start()
        return None

    def _run_probe(self) -> None:
        try:
            self._probe()
        except FerrymanError as error:
            self._probe_failure = str(error)
        else:
            self.note_alive()
        finally:
            self._probing = False
