"""Serving from a thread of the demo's own process, which starts sooner than another process would."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

import uvicorn
from starlette.applications import Starlette

from metaserver.startup import listen


@contextmanager
def hosted(app: Starlette) -> Iterator[str]:
    """Yields its URL, on loopback."""
    server = uvicorn.Server(uvicorn.Config(app, access_log=False, log_config=None, ws="none", lifespan="off"))
    with listen("127.0.0.1", 0) as socket:
        thread = threading.Thread(target=server.run, args=[[socket]], daemon=True)
        thread.start()
        try:
            yield f"http://127.0.0.1:{socket.getsockname()[1]}"
        finally:
            server.should_exit = server.force_exit = True
            thread.join()
