"""Serves a web application from a thread of the demo, which starts faster than another process."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

import uvicorn
from starlette.applications import Starlette

from metaserver.startup import listen


@contextmanager
def serve_in_thread(app: Starlette) -> Iterator[str]:
    """Serve the application on loopback, and yield its URL."""
    server = uvicorn.Server(uvicorn.Config(app, access_log=False, log_config=None, ws="none", lifespan="off"))
    with listen("127.0.0.1", 0) as socket:
        thread = threading.Thread(target=server.run, args=[[socket]], daemon=True)
        thread.start()
        try:
            yield f"http://127.0.0.1:{socket.getsockname()[1]}"
        finally:
            server.should_exit = server.force_exit = True
            thread.join()
