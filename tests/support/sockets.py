"""Runs servers on loopback, in the test's own process."""

import socket
import socketserver
import threading
from contextlib import contextmanager

import uvicorn

from tests.support.installation import wait_for


@contextmanager
def serving(app, server=None):
    """Serve an ASGI application, and yield its URL."""
    server = server or uvicorn.Server(uvicorn.Config(app, log_config=None, access_log=False, ws="none"))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=server.run, args=[[listener]], daemon=True)
        thread.start()
        wait_for(lambda: server.started, "the server", timeout=20, every=0.01)
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            server.should_exit = True
            thread.join(20)


@contextmanager
def listening(handle, tls=None):
    """Pass each connection to `handle`, and yield the port."""

    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            with tls.wrap_socket(self.request, server_side=True) if tls else self.request as connection:
                handle(connection)

    class Listener(socketserver.ThreadingTCPServer):
        daemon_threads, request_queue_size = True, 128

        def handle_error(self, request, client_address):
            pass  # callers hang up on purpose

    with Listener(("127.0.0.1", 0), Handler) as listener:
        threading.Thread(target=listener.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield listener.server_address[1]
        finally:
            listener.shutdown()
