"""Starts a Ping, which is a health check and one request for a sample document, and reports how it went."""

from datetime import timedelta

from django.core.exceptions import ValidationError
from django.db import transaction
from django.utils import timezone

from challenges import rate_limits
from documents.models import Document
from documents.queries import store_private_text
from scheduler.models import Outcome, Ping, Request
from scheduler.probes.ping_steps import PingDiagnosis, PingStep, describe_failure, is_under_way
from scheduler.probes.resends import send_unscored
from servers.models import Entry
from textmining.http.causes import Cause
from textmining.measurement.limits import LOST_AFTER
from textmining.model import split_title
from textmining.providers import PING_TEXT_PREFIX, SAMPLES, build_sample_id

PINGS = rate_limits.Rate("Pings of this server", 10, 60)
MAX_CHARACTERS = 10_000
_NOT_PICKED_UP = timedelta(seconds=5)
OUR_FAILURE = PingStep(
    "Ping", "failed", "The metaserver could not complete this Ping.", "The fault is ours. Try again."
)


def start_ping(entry: Entry, provider: str, text: str = "") -> Ping:
    """Send the sample, unless a text is given. Raise ValidationError if that text is not allowed."""
    text = text.replace("\r\n", "\n").strip()
    if len(text) > MAX_CHARACTERS or "\0" in text:
        raise ValidationError({"text": f"Enter plain text of up to {MAX_CHARACTERS:,} characters."})
    rate_limits.count_use(PINGS, entry.pk)
    sample, id = SAMPLES[provider], build_sample_id(provider, entry.pk)
    if Document.objects.filter(provider=provider, served_id=id).exists():  # a corpus happens to use it
        id = sample.id
    with transaction.atomic():
        sent = (
            store_private_text(split_title(text), provider, PING_TEXT_PREFIX).served()
            if text
            else sample._replace(id=id)
        )
        return entry.pings.create(request=send_unscored(entry, Request.Purpose.PING, provider, [sent.id], sent.size))


def list_ping_steps(ping: Ping) -> list[PingStep]:
    request, age = ping.request, timezone.now() - ping.request.planned_at
    if request.failure in (Cause.NO_IPV6, Cause.TOKEN_LOST):
        return [describe_failure("Ping", request.failure, request.failure_detail)._replace(result="failed")]
    if request.outcome == Outcome.VOID or (request.state == Request.State.PLANNED and age > _NOT_PICKED_UP):
        return [OUR_FAILURE]
    steps = request.transport.list_ping_steps(ping)
    overdue = age > timedelta(seconds=request.allowance) + 2 * LOST_AFTER
    return [OUR_FAILURE] if overdue and is_under_way(steps) else steps


def diagnose(ping: Ping, steps: list[PingStep]) -> PingDiagnosis:
    if steps == [OUR_FAILURE]:
        return PingDiagnosis("our_fault", "warning", OUR_FAILURE.detail, OUR_FAILURE.advice)
    return ping.request.transport.diagnose_ping(ping, steps)
