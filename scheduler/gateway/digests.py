"""Compressing and checking a callback's body. A large one goes to another process, to keep our event loop free."""

import asyncio
import multiprocessing
import os
import signal
import threading
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from functools import cache
from typing import NamedTuple

from scheduler.bodies import pack
from servers.protocols.becalm.errors import CallbackError
from servers.protocols.becalm.responses import Body, read_body

DIGESTED_ON_THE_LOOP = 16 * 1024


class Digest(NamedTuple):
    compressed_body: bytes
    reading: Body | CallbackError

    @classmethod
    def without_body(cls, error: CallbackError) -> "Digest":
        return cls(pack(b""), error)


def digest(data: bytes, format: str) -> Digest:
    try:
        # Only the documents that it names are needed before it is stored.
        return Digest(pack(data), Body([], read_body(data, format).documents))
    except CallbackError as error:
        return Digest(pack(data), error)


async def digest_elsewhere(data: bytes, format: str) -> Digest:
    try:
        return await _by_helper(data, format)
    except BrokenExecutor:  # it may have died long ago, or of another's body
        return await _by_helper(data, format)


async def _by_helper(data: bytes, format: str) -> Digest:
    pool = helper_process()
    try:
        return await asyncio.get_running_loop().run_in_executor(pool, digest, data, format)
    except BrokenExecutor:
        if helper_process() is pool:
            helper_process.cache_clear()
        raise


@cache
def helper_process() -> ProcessPoolExecutor:
    pool = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _follow_parent)
    pool.submit(digest, b"[]", "JSON")  # starts it
    return pool


def _follow_parent() -> None:
    def wait() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
        os._exit(0)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    os.nice(5)  # the body has its stamp, so only its acknowledgement waits
    threading.Thread(target=wait, daemon=True).start()
