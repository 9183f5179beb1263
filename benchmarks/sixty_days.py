"""Sixty days of a challenge, written straight into PostgreSQL. This runs inside the product."""

import json
from collections import defaultdict
from datetime import datetime, timedelta
from typing import NamedTuple

from django.db import connection

from benchmarks.fleet import MENTIONS, mentions
from challenges.models import Challenge
from documents.models import Document
from evaluation.models import Outage, RollUp
from evaluation.performance.rollups import build_roll_up_fields
from scheduler.models import Incident, Window
from scheduler.results.body_compression import pack
from textmining.measurement.load_plan import encode_rate
from textmining.measurement.response_summary import ResponseSummary
from textmining.measurement.totals import Totals

DAYS = 60
_CONTENT = ResponseSummary(1000, 1, [MENTIONS], {"CHEMICAL": MENTIONS // 2, "DISEASE": MENTIONS // 2})
# Log-normal times around each server's own median. One request in a hundred expires.
_REQUESTS = """
INSERT INTO scheduler_request (version_id, entry_id, occurrence_id, purpose, provider, documents, size, planned_at,
    allowance, state, sent_at, sent_clock, deadline_at, exchange_ended_at, failure, failure_detail, outcome, reason,
    received_at, response_time, annotations, flagged, load)
SELECT version, entry, %(occurrence)s, 'window', (ARRAY['patents', 'abstracts', 'pubmed'])[slot %% 3 + 1],
    jsonb_build_array(%(document)s), 1000, at, 60, 'settled', at + late, 0, at + late + '60 s', at + late, '', '',
    CASE WHEN took IS NULL THEN 'expired' ELSE 'answered' END, CASE WHEN took IS NULL THEN 'no_callback' ELSE '' END,
    at + late + took * interval '1 s', took, CASE WHEN took > 0 THEN %(mentions)s END, CASE WHEN took > 0 THEN 0 END,
    %(load)s
FROM (
    SELECT slot, entry.id AS entry, version.id AS version, %(began)s + slot * %(spacing)s AS at,
        random() * interval '3 ms' AS late,
        CASE WHEN random() > 0.01
            THEN 0.05 * entry.id * exp(0.6 * sqrt(-2 * ln(1 - random())) * cos(2 * pi() * random())) END AS took
    FROM generate_series(0, %(slots)s - 1) slot, servers_entry entry
    JOIN servers_serverversion version ON version.server_id = entry.server_id
    ORDER BY slot
) drawn
"""
_RESPONSES = """
INSERT INTO scheduler_response
    (request_id, received_at, received_clock, verdict, format, compressed_body, error, reviewed)
SELECT id, received_at, 0, 'accepted', 'JSON', %s, '', true FROM scheduler_request WHERE outcome = 'answered'
"""


class _Row(NamedTuple):
    entry_id: int
    provider: str
    outcome: str
    planned_at: datetime
    sent_at: datetime
    response_time: float | None
    load: int
    documents: list[str] = [""]
    size: int = 1000
    annotations: int = MENTIONS
    flagged: int = 0
    allowance: float = 60
    pattern: str = "regular"
    reason: str = ""
    is_retry: bool = False


def fill(requests: int, first_day: str) -> None:
    challenge, window, began = Challenge.objects.get(), Window.objects.get(), datetime.fromisoformat(first_day)
    entries, ended = list(challenge.entries.all()), began + timedelta(days=DAYS)
    times = {"starts_at": began, "opens_at": began, "ends_at": ended}
    occurrence = window.occurrences.create(
        phase=window.phase, load={"pattern": "regular"}, corpus_ids=[], fully_planned=True, **times
    )
    text, slots = Document.objects.get(served_id="99100001").served(), -(-requests // len(entries))
    spacing = (ended - began) / slots
    values = {"occurrence": occurrence.pk, "document": text.id, "mentions": MENTIONS, "began": began, "slots": slots}
    with connection.cursor() as cursor:
        cursor.execute("SET session_replication_role = replica; SELECT setseed(0.7)")  # no foreign-key checks
        cursor.execute(_REQUESTS, values | {"spacing": spacing, "load": encode_rate(1 / spacing.total_seconds())})
        cursor.execute(_RESPONSES, [pack(json.dumps(mentions(text.id, text.abstract)).encode())])
    _roll_up(window.phase_id, [entry.pk for entry in entries], began)
    challenge.phases.update(starts_at=began, published=True)
    challenge.entries.update(approved_at=began)
    for entry in entries:
        entry.observed_spans.create(starts_at=began, ends_at=ended)
        for day in range(DAYS):
            at = began + timedelta(days=day, hours=entry.pk)
            until = at + timedelta(minutes=5)
            Outage.objects.create(entry=entry, starts_at=at, ends_at=until, cause="no_reply", intervals=5, closed=True)
            Incident.objects.create(
                entry=entry, source="heartbeat", cause="no_reply", first_at=at, last_at=until, count=5
            )
    with connection.cursor() as cursor:
        cursor.execute("VACUUM ANALYZE")


def _roll_up(phase_id: int, entry_ids: list[int], began: datetime) -> None:
    """Make the roll-ups with the product's own arithmetic, but without parsing four million bodies."""
    columns, epoch = ", ".join(_Row._fields[:7]), began.replace(year=1970, month=1, day=1)
    for entry_id in entry_ids:
        sums: dict[tuple[str, str, datetime], Totals] = defaultdict(Totals)
        with connection.cursor() as cursor:
            cursor.execute(f"SELECT {columns} FROM scheduler_request WHERE entry_id = %s", [entry_id])
            for values in cursor.fetchall():
                row = _Row(*values)
                sums[row.provider, "hour", row.planned_at.replace(minute=0, second=0, microsecond=0)].add(row, _CONTENT)
        for (provider, _, hour), totals in list(sums.items()):
            sums[provider, "day", hour.replace(hour=0)].merge(totals)
            sums[provider, "whole", epoch].merge(totals)
        RollUp.objects.bulk_create(
            RollUp(
                entry_id=entry_id,
                phase_id=phase_id,
                provider=provider,
                grain=grain,
                starts_at=at,
                **build_roll_up_fields(totals),
            )
            for (provider, grain, at), totals in sums.items()
        )
