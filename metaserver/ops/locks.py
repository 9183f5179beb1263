"""Keeping one worker's processes from running the same sweep at once."""

import fcntl
import tempfile
from collections.abc import Callable


def unless_running(sweep: Callable[[], None]) -> Callable[[], None]:
    """Wrap before forking. A second copy would repeat the first one's work, and keep a process from the other sweeps.

    The lock ends with its process, and other workers do not share it, so none waits for a dead or frozen one.
    """
    lock = tempfile.TemporaryFile()  # noqa: SIM115

    def run() -> None:
        try:
            fcntl.lockf(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except (BlockingIOError, PermissionError):
            return
        try:
            sweep()
        finally:
            fcntl.lockf(lock, fcntl.LOCK_UN)

    return run
