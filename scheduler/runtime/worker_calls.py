"""Lets a web request have a worker do its heavy work, such as checking a run or writing an export.

In a web thread, that work would hold Python's global lock against every page. So the call becomes a long job, and the
request waits for its result without a turn. While no worker is running, the request does the work itself.

Such a function must change nothing, since it may run twice. It needs type annotations, by which its arguments and
result are decoded. A model's row travels as its id.
"""

import time
import zlib
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from datetime import timedelta
from functools import wraps
from inspect import isgeneratorfunction, signature
from typing import Any, ParamSpec, TypeVar, get_type_hints

import msgspec
from django.db import transaction
from django.db.models import Q
from django.utils import timezone
from django.utils.module_loading import import_string

from common.long_jobs import Lease, Runner, State, fail
from common.turns import can_give_up_turn, sleep_without_turn
from scheduler.locks import yield_write_lock
from scheduler.runtime.health import read_role_health
from scheduler.runtime.models import WorkerCall, WorkerCallPart

P = ParamSpec("P")
T = TypeVar("T")
NumberedParts = Generator[tuple[int, bytes], None, None]
CALLS = Runner(WorkerCall, f"{__name__}.run_call", ready=Q(is_download=False))
DOWNLOADS = Runner(WorkerCall, f"{__name__}.run_call", ready=Q(is_download=True), at_once=4)
PART_BYTES = 1024**2
MAX_WAIT = timedelta(hours=1)  # for the next part, or for a paused client
_PARTS_DELETED_AT_ONCE = 20
_functions: dict[object, Callable[..., Any]] = {}  # by their decorated form; a worker calls no others


class CallFailed(Exception):
    pass


def call_in_worker(function: Callable[P, T]) -> Callable[P, T]:
    """A decorator for a function that returns a value. It must return the errors that it expects, not raise them."""

    @wraps(function)
    def call(*arguments: P.args, **named: P.kwargs) -> T:
        if not _can_use_worker():
            return function(*arguments, **named)
        parts: list[bytes] = []
        for number, part in _call(function, _encode_arguments(function, arguments, named)):
            parts[number:] = [part]
        result: T = _decode(b"".join(parts), get_type_hints(function)["return"])
        return result

    _functions[call] = function
    return call


def stream_from_worker(function: Callable[P, Iterator[str | bytes]]) -> Callable[P, Iterator[bytes]]:
    """A decorator for a generator of a file's pieces. If its worker dies, another goes on where the client is.

    No query may be open when it yields, as with `iterator()`, because SQLite would then refuse to store the piece.
    """

    @wraps(function)
    def stream(*arguments: P.args, **named: P.kwargs) -> Iterator[bytes]:
        sent: list[int] = []  # checksums
        number = -1
        with closing(_call(function, _encode_arguments(function, arguments, named))) as parts:
            for number, part in parts:
                if number == len(sent):
                    sent.append(zlib.crc32(part))
                    yield part
                elif zlib.crc32(part) != sent[number]:
                    break
            else:
                if number + 1 == len(sent):
                    return
        raise CallFailed("The download was interrupted, and what it had sent has changed since.")

    _functions[stream] = function
    return stream


def _call(function: Callable[..., Any], arguments: bytes) -> NumberedParts:
    """Yield the result's parts with their numbers, which start again from 0 with each attempt."""
    if _can_use_worker():
        name, expires_at = f"{function.__module__}.{function.__name__}", timezone.now() + MAX_WAIT
        with transaction.atomic():
            call = WorkerCall(function=name, is_download=isgeneratorfunction(function), expires_at=expires_at)
            call.save()
            call.parts.create(attempt=0, number=0, data=arguments)
        try:
            yield from _receive_parts(call)
        finally:
            WorkerCall.objects.filter(pk=call.pk).update(state=State.DONE, expires_at=timezone.now())
        if call.state == State.DONE:
            return
    yield from enumerate(_compute_parts(function, arguments))


def _receive_parts(call: WorkerCall) -> NumberedParts:
    """Yield the parts as they are stored, until the call is done or no worker is left to do it."""
    attempt, number, waiting_since = 0, 0, time.monotonic()
    while True:
        call.refresh_from_db()
        if call.attempts != attempt:
            attempt, number = call.attempts, 0
        if call.state == State.FAILED:
            raise CallFailed(f"{call.function}: {call.error}")
        if number < call.done:
            yield number, _take_part(call, number)
            number, waiting_since = number + 1, time.monotonic()
        elif call.state == State.DONE or not (call.is_alive or _can_use_worker()):
            return
        else:
            sleep_without_turn(min(1, 0.1 + (time.monotonic() - waiting_since) / 10))


def _take_part(call: WorkerCall, number: int) -> bytes:
    part = call.parts.get(attempt=call.attempts, number=number)
    with transaction.atomic():
        WorkerCall.objects.filter(pk=call.pk).update(expires_at=timezone.now() + MAX_WAIT)
        part.delete()
    return zlib.decompress(part.data)


def _can_use_worker() -> bool:
    return can_give_up_turn() and any(each.role == "worker" and each.working for each in read_role_health())


def run_call(call: WorkerCall, lease: Lease) -> None:
    """The long job. It never waits for the client, so that a paused download keeps no worker busy."""
    function, arguments = _functions[import_string(call.function)], call.parts.get(attempt=0).data
    for number, part in enumerate(_compute_parts(function, bytes(arguments))):
        packed = zlib.compress(part, 1 if call.is_download else 0)
        with transaction.atomic():
            lease.update(done=number + 1)
            call.parts.create(attempt=call.attempts, number=number, data=packed)
        yield_write_lock()


def _compute_parts(function: Callable[..., Any], arguments: bytes) -> Iterator[bytes]:
    types, encoded = get_type_hints(function), _decode(arguments, dict[str, msgspec.Raw])
    result = function(**{name: _decode(value, types[name]) for name, value in encoded.items()})
    return _cut_into_parts(result if isgeneratorfunction(function) else [_encode(result)])


def _cut_into_parts(pieces: Iterable[str | bytes]) -> Iterator[bytes]:
    pending = bytearray()
    for piece in pieces:
        pending += piece.encode() if isinstance(piece, str) else piece
        while len(pending) >= PART_BYTES:
            yield bytes(pending[:PART_BYTES])
            del pending[:PART_BYTES]
    yield bytes(pending)


def _encode_arguments(function: Callable[..., Any], arguments: tuple[Any, ...], named: dict[str, Any]) -> bytes:
    return _encode(signature(function).bind(*arguments, **named).arguments)


def _encode(value: Any) -> bytes:
    return msgspec.msgpack.encode(value, enc_hook=lambda row: row.pk)


def _decode(data: bytes | msgspec.Raw, type: Any) -> Any:
    return msgspec.msgpack.decode(data, type=type, dec_hook=lambda model, id: model.objects.get(pk=id))


def delete_expired_calls() -> None:
    """A periodic job. It deletes one part at a time, so that SQLite's write lock is never held for long."""
    expired = WorkerCall.objects.filter(expires_at__lt=timezone.now())
    if not expired.exists():
        return
    fail(expired.filter(state__in=WorkerCall.UNFINISHED), "Nobody has read its result for too long.")
    for id in WorkerCallPart.objects.filter(call__in=expired).values_list("pk", flat=True)[:_PARTS_DELETED_AT_ONCE]:
        WorkerCallPart.objects.filter(pk=id).delete()
        yield_write_lock()
    expired.filter(parts=None).delete()
