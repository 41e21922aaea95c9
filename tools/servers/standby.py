"""A PostgreSQL standby that can take over from its primary."""

from ferryman.dev.account import hand_over, unprivileged
from ferryman.dev.process import run
from tools.faults.sql import query
from tools.faults.waiting import wait_for
from tools.servers import Postgres, Process

_NAME = "standby"


class Standby(Postgres):
    """A copy of a running server, which follows it by streaming replication until it is promoted.

    Args:
        primary: The server to copy. The standby takes its settings too.
    """

    def __init__(self, primary: Postgres) -> None:
        super().__init__(settings=primary.settings)
        self._primary_url = primary.url

    def make_synchronous(self) -> None:
        """Have the primary's commits wait for this standby, and return once it holds all that was committed before."""
        query(self._primary_url, f"alter system set synchronous_standby_names = '{_NAME}'")
        query(self._primary_url, "select pg_reload_conf()")
        synchronous = "select 1 from pg_stat_replication where sync_state = 'sync' and flush_lsn >= %s"
        wait_for(lambda: query(self._primary_url, synchronous, "0/0"), "the standby to become synchronous")
        [(position,)] = query(self._primary_url, "select pg_current_wal_flush_lsn()")
        wait_for(lambda: query(self._primary_url, synchronous, position), "the standby to catch up")

    def promote(self) -> None:
        """End recovery and accept writes. The caller has stopped the primary."""
        query(self.url, "select pg_promote(wait => false)")
        wait_for(lambda: query(self.url, "select 1 where not pg_is_in_recovery()"), "the standby's promotion")

    def _prepare(self) -> Process:
        account, data = unprivileged(), self.directory / "data"
        if not data.exists():
            hand_over(self.directory, account)
            options = ["--write-recovery-conf", "--checkpoint=fast", "--no-sync", "--no-manifest"]
            # The slot keeps the WAL that is written between the end of the copy and the standby's start.
            options += ["--create-slot", f"--slot={_NAME}", f"--dbname={self._primary_url}?application_name={_NAME}"]
            run([self.program("pg_basebackup"), "-D", data, *options], cwd=self.directory, account=account)
        return super()._prepare()
