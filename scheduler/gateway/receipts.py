"""Deciding and storing a group of callbacks in one transaction, on the database thread."""

from collections import defaultdict
from dataclasses import dataclass, field
from datetime import timedelta

from django.db import transaction
from django.utils.crypto import constant_time_compare

from scheduler.limits import LOST_AFTER
from scheduler.models import Request, Response
from scheduler.timing import Stamp
from servers.causes import NEVER_DELIVERED, Cause, printable
from servers.protocols.becalm.errors import CallbackError, Code
from servers.protocols.becalm.responses import Body

Verdict = Response.Verdict
# Of the responses to one request that do not count, no more are kept.
MAX_REJECTED = 20
_NOTED_ONCE = (Verdict.WRONG_KEY, Verdict.WRONG_METHOD)
_NEVER_SEEN = {*NEVER_DELIVERED, Cause.NOT_SENT, Cause.HALTED, Cause.SUSPENDED, Cause.AT_CAP}


@dataclass(frozen=True)
class Callback:
    request_id: int
    key: str = field(repr=False)
    key_is_known: bool
    is_post: bool
    received: Stamp
    format: str
    compressed_body: bytes
    reading: Body | CallbackError


def commit_callbacks(callbacks: list[Callback]) -> list[CallbackError | None]:
    ids = [callback.request_id for callback in callbacks]
    requests = Request.objects.select_related("version__server").in_bulk(ids)
    # Only this thread adds responses, so what it reads here still holds when it writes.
    earlier: dict[int, list[str]] = defaultdict(list)
    for request_id, stored in Response.objects.filter(request__in=ids).values_list("request", "verdict"):
        earlier[request_id].append(stored)
    errors, rows = [], []
    for callback in callbacks:
        before = earlier[callback.request_id]
        verdict, error = _judge(callback, requests.get(callback.request_id), before)
        errors.append(error)
        if verdict and _worth_keeping(verdict, before):
            before.append(verdict)
            rows.append(_row(callback, verdict, error))
    if rows:
        with transaction.atomic():
            Response.objects.bulk_create(rows)
    return errors


def _judge(callback: Callback, request: Request | None, before: list[str]) -> tuple[str | None, CallbackError | None]:
    """The verdict to store, if any, and the error to answer."""
    if request and not _was_sent(request, callback):
        request = None
    is_own = request is not None and constant_time_compare(callback.key, request.version.server.api_key)
    if not callback.is_post:
        error = CallbackError(Code.INCORRECT_TRANSFER_REQUEST_METHOD, "Send the annotations with POST.")
        return Verdict.WRONG_METHOD if is_own else None, error
    if not callback.key_is_known:
        is_open = request and not _is_late(request, callback) and Verdict.ACCEPTED not in before
        return Verdict.WRONG_KEY if is_open else None, CallbackError(
            Code.INCORRECT_API_KEY, "No server has this API key."
        )
    if request is None or not is_own:
        return None, CallbackError(Code.UNKNOWN_COMMUNICATION_ID, "This server was sent no request with this id.")
    if Verdict.ACCEPTED in before:
        return Verdict.REPEATED, CallbackError(Code.REQUEST_CLOSED, "This request is already answered.")
    if _is_late(request, callback):
        return Verdict.LATE, CallbackError(Code.REQUEST_EXPIRED, "The deadline has passed. This is kept, not counted.")
    try:
        if isinstance(callback.reading, CallbackError):
            return Verdict.UNREADABLE, callback.reading
        callback.reading.require_documents(request.documents)
    except CallbackError as error:
        return Verdict.UNREADABLE, error
    return Verdict.ACCEPTED, None


def _was_sent(request: Request, callback: Callback) -> bool:
    unsent = request.state == Request.State.PLANNED or callback.received.at < request.planned_at
    return not unsent and request.failure != Cause.MAINTENANCE and not {request.failure, request.reason} & _NEVER_SEEN


def _is_late(request: Request, callback: Callback) -> bool:
    # A response can beat its request's stamp to the database. The settling sweep will have both.
    deadline = request.deadline_at or request.planned_at + timedelta(seconds=request.allowance) + LOST_AFTER
    return callback.received.at > deadline


def _worth_keeping(verdict: str, before: list[str]) -> bool:
    if verdict in _NOTED_ONCE:
        return verdict not in before
    return verdict == Verdict.ACCEPTED or len(before) < MAX_REJECTED


def _row(callback: Callback, verdict: str, error: CallbackError | None) -> Response:
    return Response(
        request_id=callback.request_id,
        received_at=callback.received.at,
        received_clock=callback.received.clock,
        verdict=verdict,
        format=printable(callback.format, 16),
        compressed_body=callback.compressed_body,
        error_code=error.code.value if error else None,
        error=printable(error.message) if error else "",
        # The others show in the request's outcome, if they matter at all.
        reviewed=verdict in (Verdict.ACCEPTED, *_NOTED_ONCE),
    )
