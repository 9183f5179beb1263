"""A file lock that stops two processes of one worker from running the same periodic job at once."""

import fcntl
import tempfile
from collections.abc import Callable


def skip_if_running(sweep: Callable[[], None]) -> Callable[[], None]:
    """Wrap a job so that it is skipped while another process runs it. Call this before the worker forks.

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
