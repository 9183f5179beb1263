"""Clients that stop sending or reading hold up nobody else."""

import io
import json
import socket
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest
from django.core.exceptions import RequestDataTooBig
from django.http import HttpResponse, StreamingHttpResponse

from metaserver.ops import request_queue
from metaserver.ops.request_queue import RequestQueue
from metaserver.startup import find_free_port
from tests.support.installation import wait_for

FULL_DISK = Path("/dev/full")


def answer(environ, start_response):
    body = environ["wsgi.input"].read()
    start_response("200 OK", [])
    return StreamingHttpResponse([b"a", b"b"]) if environ["PATH_INFO"] == "/file" else HttpResponse(body)


@pytest.fixture
def send(db):
    queue = RequestQueue(answer)

    def call(path, client, length, body):
        statuses = []
        environ = {"PATH_INFO": path, "REMOTE_ADDR": client, "CONTENT_LENGTH": str(length), "wsgi.input": body}
        response = queue(environ, lambda status, *rest: statuses.append(int(status[:3])))
        return statuses[-1], response

    with ThreadPoolExecutor(100) as pool:
        yield lambda path, client="a", length=0, body=None: pool.submit(
            call, path, client, length, body or io.BytesIO()
        )


def test_paused_downloads_leave_room_for_pages_and_for_other_clients(send):
    replies = [send("/file").result(10) for _ in range(17)]

    assert [status for status, _ in replies] == [200] * 16 + [503]
    assert [send(*each).result(10)[0] for each in (["/"], ["/healthz"], ["/file", "b"])] == [200] * 3
    with ThreadPoolExecutor(1) as pool:
        pool.submit(replies[0][1].close).result(10)
    assert send("/file").result(10)[0] == 200


def test_paused_uploads_leave_room_too_and_one_that_is_cut_off_is_refused(send):
    reading, hang_up = threading.Semaphore(0), threading.Event()

    class Paused:
        def read(self, size):
            reading.release()
            hang_up.wait(30)
            return b""

    paused = [send("/", length=50 * 1024**2, body=Paused()) for _ in range(64)]
    assert all(reading.acquire(timeout=10) for _ in paused)
    others = [send("/"), send("/healthz"), *(send("/", client, 1, io.BytesIO(b"x")) for client in "ba")]

    assert [each.result(10)[0] for each in others] == [200, 200, 200, 503]
    hang_up.set()
    assert {each.result(10)[0] for each in paused} == {400}


def test_a_body_that_is_too_large_for_any_view_is_never_waited_for(send):
    with pytest.raises(RequestDataTooBig):
        send("/", length=2**40).result(10)


@pytest.mark.skipif(not FULL_DISK.exists(), reason="only Linux has a device that is always full")
def test_an_upload_to_a_full_disk_is_read_to_its_end_and_gets_a_json_503(send, monkeypatch):
    monkeypatch.setattr(tempfile, "TemporaryFile", lambda **options: FULL_DISK.open("wb"))
    monkeypatch.setattr(request_queue.logger, "disabled", True)  # the log would start to watch for the recovery
    length = 9 * 1024**2
    upload = io.BytesIO(bytes(length))

    status, [reply] = send("/api/v1/runs/", length=length, body=upload).result(10)

    assert (status, upload.tell()) == (503, length) and "The fault is ours" in json.loads(reply)["detail"]


WEB_SERVER = """
import sys, time
from django.conf import settings
from django.http import HttpResponse
from granian import Granian
from metaserver.ops import paused_uploads, request_queue

def answer(environ, start_response):
    time.sleep(float(environ["QUERY_STRING"] or 0))
    start_response("200 OK", [])
    return HttpResponse()

settings.configure(TRUSTED_PROXIES=[], MAX_UPLOAD_BYTES=1000)
paused_uploads.MAX_PAUSE = 0.7
server = Granian("", port=int(sys.argv[1]), interface="wsgi", blocking_threads=512, workers_kill_timeout=1)
server.serve(target_loader=lambda: request_queue.RequestQueue(answer), wrap_loader=False)
"""


@pytest.fixture
def post():
    """Start the real web server, and yield a function that sends the head of a POST from a loopback address."""
    port = find_free_port("127.0.0.1")

    def is_listening():
        with suppress(OSError), socket.create_connection(("127.0.0.1", port), 10) as connection:
            connection.sendall(b"GET / HTTP/1.0\r\n\r\n")
            return read_status(connection) == 200

    def send_head(address, length, path="/"):
        connection = cleanup.enter_context(socket.create_connection(("127.0.0.1", port), 10, (address, 0)))
        connection.sendall(f"POST {path} HTTP/1.1\r\nHost: x\r\nContent-Length: {length}\r\n\r\nx".encode())
        return connection

    with subprocess.Popen([sys.executable, "-c", WEB_SERVER, str(port)]) as server, ExitStack() as cleanup:
        cleanup.callback(server.terminate)
        wait_for(is_listening, "the web server", timeout=30, every=0.05)
        yield send_head


def read_status(connection):
    return int(connection.recv(1000).split()[1])


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux says how long a connection has been silent")
def test_paused_uploads_from_three_addresses_block_nobody_and_are_ended_but_slow_ones_are_not(post):
    paused = [post(f"127.0.0.{number}", 1000) for number in (2, 3, 4) for _ in range(64)]
    assert read_status(post("127.0.0.6", 1)) == 200

    slow, waiting_for_us = post("127.0.0.5", 13), post("127.0.0.7", 1, "/?1")
    for _ in range(12):
        time.sleep(0.1)
        slow.sendall(b"x")

    assert [read_status(slow), read_status(waiting_for_us)] == [200, 200]
    assert {read_status(each) for each in paused} - {503} == {400}
    assert read_status(post("127.0.0.2", 1)) == 200
