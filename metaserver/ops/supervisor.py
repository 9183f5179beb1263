"""Starts child processes, restarts them when they die, and stops them when the parent ends."""

import logging
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from types import TracebackType

logger = logging.getLogger(__name__)
_SUPERVISED = "METASERVER_SUPERVISED"
GRACE = 8.0
MAX_BACKOFF = 10.0
_POLL_EVERY = 0.1
_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


class Stopped(BaseException):
    """A signal asked us to stop."""


@dataclass
class _Child:
    name: str
    arguments: tuple[str, ...]
    process: subprocess.Popen[bytes] | None = None
    started_at: float = 0
    backoff: float = 0
    restart_at: float = 0

    def start(self) -> None:
        # -P keeps a user's own evaluation.py from shadowing ours.
        # A new session lets us stop the child and its own children with one signal.
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-m", "metaserver", *self.arguments],
            stdin=subprocess.PIPE,
            stdout=sys.stderr,
            start_new_session=True,
            env=os.environ | {_SUPERVISED: "1"},
        )
        self.started_at = time.monotonic()

    def kill(self) -> None:
        if process := self.process:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
            assert process.stdin
            process.stdin.close()
            self.process = None


class Supervisor:
    """A context manager. A stop signal ends its block quietly, and leaving the block stops every child."""

    def __init__(self) -> None:
        self._children: list[_Child] = []

    def __enter__(self) -> "Supervisor":
        for number in _SIGNALS:
            if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # nohup
                signal.signal(number, _raise_stopped)
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> bool:
        _ignore_signals()
        running = [child.process for child in self._children if child.process]
        for process in running:
            process.terminate()
        give_up_at = time.monotonic() + GRACE
        for process in running:
            with suppress(subprocess.TimeoutExpired):
                process.wait(max(0, give_up_at - time.monotonic()))
        for child in self._children:
            child.kill()
        return kind is Stopped

    def start(self, name: str, *arguments: object) -> None:
        self._children.append(_Child(name, tuple(map(str, arguments))))
        self._children[-1].start()

    def watch(self, until: Callable[[], bool] = lambda: False) -> None:
        while not until():
            for child in self._children:
                _keep_alive(child)
            time.sleep(_POLL_EVERY)


def _keep_alive(child: _Child) -> None:
    now = time.monotonic()
    if child.process is None:
        if now >= child.restart_at:
            child.start()
    elif (status := child.process.poll()) is not None:
        child.kill()
        child.backoff = min(MAX_BACKOFF, 2 * child.backoff + 0.5) if now - child.started_at < 2 * MAX_BACKOFF else 0.5
        child.restart_at = now + child.backoff
        logger.warning("%s ended with status %s; it restarts in %g s.", child.name, status, child.backoff)


def _ignore_signals() -> None:
    for number in _SIGNALS:
        signal.signal(number, signal.SIG_IGN)


def _raise_stopped(number: int, frame: object) -> None:
    _ignore_signals()
    raise Stopped


def end_with_parent() -> None:
    """In a supervised child, exit when standard input closes, which happens even if the parent is killed."""

    def wait() -> None:
        os.read(sys.stdin.fileno(), 1)
        os.kill(os.getpid(), signal.SIGTERM)
        time.sleep(GRACE)
        os.killpg(0, signal.SIGKILL)

    if os.environ.pop(_SUPERVISED, None):
        threading.Thread(target=wait, daemon=True).start()
