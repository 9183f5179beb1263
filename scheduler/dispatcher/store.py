"""The dispatcher's database reads and writes, which all run on its database thread."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta, tzinfo
from typing import Any, TypeVar
from zoneinfo import ZoneInfo

import msgspec
from django.db import connection, transaction
from django.utils import timezone

from common.bulk_writes import Row, insert_rows, make_aware, select_rows, update_rows
from common.chunks import chunks
from scheduler.models import Gap, Heartbeat, Pauses, Ping, Request, Response
from scheduler.results.sent_texts import add_given_mentions, read_sent_texts
from scheduler.runtime.clock import Timestamp
from scheduler.transports.base import get_transport
from servers.daily_limits import take_request
from servers.models import Entry, ServerVersion
from textmining.http.causes import Cause, ExchangeFailed, make_printable
from textmining.measurement.limits import CLAIM_AHEAD, MAX_LATENESS
from textmining.protocols import PROTOCOLS
from textmining.protocols.base import Target
from textmining.providers import ServedText

Result = TypeVar("Result")
MAX_CLAIMS = 2000
NO_ENTRY = 0
_REPLIES_PER_INSERT = 100
_STOPPED: dict[str, Cause] = {Entry.State.HALTED: Cause.HALTED, Entry.State.SUSPENDED: Cause.SUSPENDED}

# These queries run every second or more often, and the ORM takes far longer to build one than the database to run it.
_ENTRIES = f"""
    SELECT entry.id, entry.state, challenge.deadline, challenge.heartbeat, challenge.max_open_requests,
        challenge.timezone,
        EXISTS (SELECT 1 FROM scheduler_gap WHERE challenge_id = challenge.id AND reason = '{Gap.Reason.MAINTENANCE}'
            AND withdrawn_at IS NULL AND starts_at <= %s AND ends_at > %s),
        server.id, (SELECT MAX(id) FROM servers_serverversion WHERE server_id = server.id), server.*
    FROM servers_entry entry
        JOIN challenges_challenge challenge ON challenge.id = entry.challenge_id
        JOIN servers_server server ON server.id = entry.server_id
"""
_IS_MONITORED = """
    entry.approved_at IS NOT NULL AND entry.withdrawn_at IS NULL
    AND challenge.id IN (SELECT challenge_id FROM challenges_phase WHERE ends_at IS NULL OR ends_at > %s)
"""
_DUE = (
    f"FROM scheduler_request WHERE outcome = '' AND state = '{Request.State.PLANNED}' AND planned_at BETWEEN %s AND %s"
)
# If too many are due, Pings and users' texts come first. Then the latest, which have the most time left.
_TO_CLAIM = f"""
    SELECT planned_at, id, purpose, provider, documents, entry_id, version_id, allowance {_DUE}
    ORDER BY purpose = '{Request.Purpose.WINDOW}', planned_at DESC LIMIT {MAX_CLAIMS}
"""
_AWAITED = f"""
    SELECT DISTINCT entry_id FROM scheduler_request request
    WHERE outcome = '' AND state = '{Request.State.CLAIMED}' AND purpose IN (%s, %s) AND failure = ''
        AND planned_at <= %s AND deadline_at >= %s AND NOT EXISTS
        (SELECT 1 FROM scheduler_response WHERE request_id = request.id AND verdict = '{Response.Verdict.ACCEPTED}')
"""


@dataclass(frozen=True)
class Recipient:
    """The entry that a request goes to, as it was last read from the database."""

    entry_id: int
    server_id: int
    version_id: int
    target: Target
    stopped: Cause | None
    allowance: float
    heartbeat: float
    max_open_requests: int
    daily_limit: int | None = None
    zone: tzinfo = UTC  # in which its days begin


@dataclass(frozen=True)
class Claim:
    id: int
    purpose: str
    provider: str
    documents: list[str]
    planned_at: datetime
    recipient: Recipient
    types: tuple[str, ...] = ()  # to ask an xmlrpc server about these only
    texts: Mapping[str, ServedText] | None = None  # if they have been read


@dataclass
class WriteBuffer:
    """The changes that wait for the next commit."""

    requests: dict[int, dict[str, Any]] = field(default_factory=dict)
    pings: dict[int, dict[str, Any]] = field(default_factory=dict)
    heartbeats: dict[tuple[int, datetime], dict[str, Any]] = field(default_factory=dict)
    replies: list[Row] = field(default_factory=list)
    pauses: list[Pauses] = field(default_factory=list)

    def note(self, request_id: int, **values: Any) -> None:
        self.requests.setdefault(request_id, {}).update(values)

    def start_exchange(self, request_id: int, sent: Timestamp, allowance: float) -> None:
        deadline = sent.at + timedelta(seconds=allowance)
        self.note(request_id, sent_at=sent.at, sent_clock=sent.clock, deadline_at=deadline)

    def end_exchange(self, request_id: int, at: datetime, failure: ExchangeFailed | None) -> ExchangeFailed | None:
        self.note(request_id, exchange_ended_at=at)
        if failure:
            self.note(request_id, failure=failure.cause, failure_detail=make_printable(failure.detail))
        return failure

    @property
    def is_empty(self) -> bool:
        return not (self.requests or self.pings or self.heartbeats)

    def take(self) -> "WriteBuffer":
        taken = WriteBuffer(self.requests, self.pings, self.heartbeats, self.replies, self.pauses)
        self.requests, self.pings, self.heartbeats, self.replies, self.pauses = {}, {}, {}, [], []
        return taken

    def put_back(self, older: "WriteBuffer") -> None:
        for id, values in older.requests.items():
            self.requests[id] = values | self.requests.get(id, {})
        self.pings = older.pings | self.pings
        self.heartbeats = older.heartbeats | self.heartbeats
        self.replies, self.pauses = older.replies + self.replies, older.pauses + self.pauses


class RecipientReader:
    """Reads entries afresh each time, but builds a server's target again only if the server has changed."""

    def __init__(self) -> None:
        self._targets: dict[int, tuple[list[Any], Target, int | None]] = {}

    def read(self, entry_ids: Collection[int]) -> dict[int, Recipient]:
        return self._read(f"entry.id IN ({', '.join(['%s'] * len(entry_ids))})", *entry_ids) if entry_ids else {}

    def read_monitored(self) -> dict[int, Recipient]:
        return self._read(_IS_MONITORED, timezone.now())

    def _read(self, condition: str, *values: Any) -> dict[int, Recipient]:
        now, recipients = timezone.now(), {}
        rows = select_rows(f"{_ENTRIES} WHERE {condition}", now, now, *values)
        for id, state, deadline, heartbeat, max_open, zone, is_paused, *server in rows:
            server_id, version_id = server[:2]
            if server_id not in self._targets or self._targets[server_id][0] != server:
                version = ServerVersion.objects.select_related("server").get(pk=version_id)
                self._targets[server_id] = server, version.build_target(), version.server.daily_limit
            _, target, daily_limit = self._targets[server_id]
            stopped = Cause.MAINTENANCE if is_paused else _STOPPED.get(state)
            recipients[id] = Recipient(
                id, server_id, version_id, target, stopped, deadline, heartbeat, max_open, daily_limit, ZoneInfo(zone)
            )
        return recipients


def read_recipient(entry_id: int) -> Recipient:
    return RecipientReader().read([entry_id])[entry_id]


def claim_due(reader: RecipientReader | None = None) -> list[Claim]:
    """Claim the requests that are about to be due. The claim is committed first, so none is ever sent twice."""
    now = timezone.now()
    period = now - MAX_LATENESS, now + CLAIM_AHEAD
    if not (entry_ids := {id for (id,) in select_rows(f"SELECT DISTINCT entry_id {_DUE}", *period)}):
        return []
    recipients = (reader or RecipientReader()).read(entry_ids - {None})
    locking = "FOR NO KEY UPDATE SKIP LOCKED" if connection.vendor == "postgresql" else ""
    with transaction.atomic():
        claims, changes = [], {}
        for row in sorted(select_rows(_TO_CLAIM + locking, *period)):
            planned_at, id, purpose, provider, documents, entry_id, *as_planned = row
            if not (recipient := recipients.get(entry_id)):
                continue
            if purpose in Request.MEASURED and not recipient.stopped:
                recipient = _apply_daily_limit(recipient)
            claims.append(
                Claim(id, purpose, provider, msgspec.json.decode(documents), make_aware(planned_at), recipient)
            )
            if as_planned != [recipient.version_id, recipient.allowance]:
                changes[id] = {"version": recipient.version_id, "allowance": recipient.allowance}
        if None in entry_ids:
            claims += _claim_user_queries(period)
        claimed = {"state": Request.State.CLAIMED.value}
        update_rows(Request, {claim.id: claimed | changes.get(claim.id, {}) for claim in claims}, locked=True)
    # Read the texts now. A later read could wait behind a slow commit, and make the request late.
    with_texts = [claim for claim in claims if not get_transport(claim.recipient.target.protocol).fetches_texts]
    read = {claim.id: claim for claim in add_texts(with_texts)} if with_texts else {}
    return [read.get(claim.id, claim) for claim in claims]


def _takes_given_mentions(target: Target) -> bool:
    return PROTOCOLS[target.protocol].sends_given_mentions(target.settings)


def _apply_daily_limit(recipient: Recipient) -> Recipient:
    for_users = recipient.entry_id == NO_ENTRY
    is_allowed = take_request(recipient.server_id, recipient.daily_limit, recipient.zone, for_users=for_users)
    return recipient if is_allowed else replace(recipient, stopped=Cause.DAILY_LIMIT)


def add_texts(claims: list[Claim]) -> list[Claim]:
    requests = [Request(pk=claim.id, provider=claim.provider, documents=claim.documents) for claim in claims]
    texts = read_sent_texts(requests)
    texts |= add_given_mentions(
        {each.id: texts[each.id] for each in claims if _takes_given_mentions(each.recipient.target)}
    )
    return [replace(claim, texts=texts[claim.id]) for claim in claims]


def _claim_user_queries(period: tuple[datetime, datetime]) -> list[Claim]:
    """Claim users' annotation queries. They belong to no entry, and are sent only while the team consents."""
    due = Request.unsettled().filter(state=Request.State.PLANNED, planned_at__range=period).order_by("planned_at")
    rows = due.filter(entry=None, version__server__annotates_for_users=True).select_related("version__server")
    claims = []
    for row in rows.select_for_update(skip_locked=True, no_key=True, of=["self"])[:MAX_CLAIMS]:
        server, target = row.version.server, row.version.build_target()
        recipient = Recipient(NO_ENTRY, server.pk, row.version_id, target, None, row.allowance, 0, 0)
        recipient = _apply_daily_limit(replace(recipient, daily_limit=server.daily_limit))
        claims.append(Claim(row.pk, row.purpose, row.provider, row.documents, row.planned_at, recipient))
    return claims


def commit(writes: WriteBuffer) -> None:
    if writes.is_empty:
        return
    with transaction.atomic(savepoint=False):
        update_rows(Request, writes.requests)
        # A commit that seemed to fail may have gone through, and is then made again.
        for replies in chunks(writes.replies, _REPLIES_PER_INSERT):
            insert_rows(Response, replies, ignore_conflicts=True)
        Pauses.objects.bulk_create(writes.pauses, ignore_conflicts=True)
        for id, values in writes.pings.items():
            Ping.objects.filter(request=id).update(**values)
        Heartbeat.objects.bulk_create(
            [Heartbeat(entry_id=id, starts_at=at, **values) for (id, at), values in writes.heartbeats.items()],
            update_conflicts=True,
            unique_fields=["entry", "starts_at"],
            update_fields=["finished_at", "failure", "detail", "reviewed"],
        )


@transaction.atomic
def commit_with(writes: WriteBuffer, work: Callable[[], Result]) -> Result:
    """Commit the buffered writes and the work in one transaction, which waits for the disk only once."""
    commit(writes)
    return work()


def find_awaited_entries(since: datetime) -> set[int]:
    """Return the entries with a request that is unanswered, and had not expired by then."""
    return {id for (id,) in select_rows(_AWAITED, *Request.MEASURED, timezone.now(), since)}


def find_answered(request_ids: list[int]) -> list[int]:
    query = f"SELECT request_id FROM scheduler_response WHERE verdict = '{Response.Verdict.ACCEPTED}' AND request_id IN"
    return [
        id for ids in chunks(request_ids) for (id,) in select_rows(f"{query} ({', '.join(['%s'] * len(ids))})", *ids)
    ]
