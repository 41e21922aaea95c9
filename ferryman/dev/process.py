"""A supervised child process."""

import os
import shlex
import signal
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Self

from .account import Account, switch_to
from .errors import ServerError

Argv = Sequence[str | Path]
Environment = Mapping[str, str | None]


class Undertaker:
    """Runs a shell script if this process ends without dismissing it, even by SIGKILL.

    A child in a session of its own would otherwise outlive a test run that was killed.
    """

    def __init__(self, script: str, *arguments: str) -> None:
        self._shell = subprocess.Popen(
            ["/bin/sh", "-c", f"read _; {script}", "ferryman-undertaker", *arguments],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )

    def dismiss(self) -> None:
        """Cancel the script, so that it never runs."""
        self._shell.kill()
        self._shell.wait()
        assert self._shell.stdin
        self._shell.stdin.close()


class Process:
    """A child that leads a session and process group of its own. It runs from `start()` or `with`.

    `env` is laid over this process's environment, and None removes a variable. Output is appended to `log`, by
    default a temporary file. Leaving `with` stops the child and kills what remains of its group.
    """

    def __init__(
        self,
        argv: Argv,
        cwd: str | Path | None = None,
        env: Environment | None = None,
        log: str | Path | None = None,
        *,
        account: Account | None = None,
        stop_signal: signal.Signals = signal.SIGTERM,
    ) -> None:
        self.argv = [str(argument) for argument in argv]
        self._cwd, self._env, self._account, self._stop_signal = cwd, env, account, stop_signal
        self._log = Path(log) if log else None
        self._owns_log = not log
        self._closed_log = ""
        self._child: subprocess.Popen[bytes] | None = None
        self._undertaker: Undertaker | None = None

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def pid(self) -> int:
        return self._started().pid

    @property
    def running(self) -> bool:
        return self._child is not None and self._child.poll() is None

    @property
    def returncode(self) -> int | None:
        return self._child.poll() if self._child else None

    @property
    def log_text(self) -> str:
        """Return all that the child has printed, including in earlier runs."""
        if self._log and self._log.exists():
            return self._log.read_text("utf-8", "replace")
        return self._closed_log

    def start(self) -> Self:
        """Start the child, or start it again after it has ended."""
        if self.running:
            return self
        self.kill()
        if self._log is None:
            descriptor, name = tempfile.mkstemp(prefix="ferryman-", suffix=".log")
            os.close(descriptor)
            self._log = Path(name)
        with self._log.open("ab") as log:
            try:
                self._child = subprocess.Popen(
                    self.argv,
                    cwd=self._cwd,
                    env=_environment(self._env),
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    start_new_session=True,
                    **switch_to(self._account),
                )
            except OSError as error:
                raise ServerError(f"cannot run {self.argv[0]}: {error}") from error
        self._undertaker = Undertaker(
            'kill -s "$2" -- "-$1" && sleep 3 && kill -s KILL -- "-$1"',
            str(self.pid),
            self._stop_signal.name.removeprefix("SIG"),
        )
        return self

    def signal(self, number: int, *, group: bool = False) -> None:
        """Signal the child, or its whole group. Nothing happens if they have ended."""
        if not group:
            self._started().send_signal(number)
        elif self._undertaker:  # once the group has been swept, its id may be a stranger's
            with suppress(ProcessLookupError, PermissionError):  # macOS refuses a group of zombies
                os.killpg(self.pid, number)

    def wait(self, timeout: float | None = None) -> int:
        """Return the exit status. Raises `subprocess.TimeoutExpired` if the child still runs after `timeout`."""
        return self._started().wait(timeout)

    def stop(self, timeout: float = 15, *, group: bool = False) -> int:
        """Ask the child (or its group) to end, and return its exit status: -9 if it had to be killed."""
        self.signal(self._stop_signal, group=group)
        self.signal(signal.SIGCONT, group=True)
        try:
            return self.wait(timeout)
        except subprocess.TimeoutExpired:
            self.kill()
            return self.wait()

    def kill(self, *, group: bool = True) -> None:
        """Send SIGKILL to the whole group, or to the child alone."""
        if self._child is None:
            return
        self.signal(signal.SIGKILL, group=group)
        self._child.wait()
        if group and self._undertaker:
            self._undertaker.dismiss()
            self._undertaker = None

    def close(self) -> None:
        try:
            if self.running:
                self.stop()
        finally:
            self.kill()
            if self._owns_log and self._log:
                self._closed_log = self.log_text
                self._log.unlink(missing_ok=True)
                self._log = None

    def _started(self) -> "subprocess.Popen[bytes]":
        if self._child is None:
            raise ServerError(f"{self.argv[0]} has not been started")
        return self._child


def run(argv: Argv, *, cwd: Path | None = None, env: Environment | None = None, account: Account | None = None) -> str:
    """Run a program to its end and return its standard output. A failure raises with the end of what it printed."""
    words = [str(argument) for argument in argv]
    try:
        done = subprocess.run(
            words,
            cwd=cwd,
            env=_environment(env),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=900,
            **switch_to(account),
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise ServerError(f"cannot run {words[0]}: {error}") from error
    if done.returncode:
        raise ServerError(
            f"{shlex.quote(words[0])} ended with status {done.returncode}:\n{tail(done.stdout + done.stderr)}"
        )
    return str(done.stdout)


def tail(text: str) -> str:
    """Return the end of a program's output, for an error message."""
    return "\n".join(line[:500] for line in text.splitlines()[-80:])


def _environment(changes: Environment | None) -> dict[str, str]:
    return {name: value for name, value in {**os.environ, **(changes or {})}.items() if value is not None}
