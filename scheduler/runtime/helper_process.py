"""A helper process that parses large bodies, so that the dispatcher's and the gateway's event loops stay free."""

import asyncio
import importlib
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from functools import cache
from typing import Any, TypeVar

Result = TypeVar("Result")
MAX_BYTES_PARSED_INLINE = 16 * 1024


async def run_in_helper(work: Callable[..., Result], *arguments: Any) -> Result:
    try:
        return await _submit(work, *arguments)
    except BrokenExecutor:  # it may have died earlier, or while it parsed another body
        return await _submit(work, *arguments)


async def _submit(work: Callable[..., Result], *arguments: Any) -> Result:
    pool = get_helper_process()
    try:
        return await asyncio.get_running_loop().run_in_executor(pool, work, *arguments)
    except BrokenExecutor:
        if get_helper_process() is pool:
            get_helper_process.cache_clear()
        raise


@cache
def get_helper_process() -> ProcessPoolExecutor:
    pool = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _follow_parent)
    pool.submit(_warm_up)  # starts it
    return pool


def _warm_up() -> None:
    importlib.import_module("textmining.protocols")


def _follow_parent() -> None:
    def wait() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
        os._exit(0)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    os.nice(5)  # the arrival time is already taken, so a delay here changes no measurement
    threading.Thread(target=wait, daemon=True).start()
