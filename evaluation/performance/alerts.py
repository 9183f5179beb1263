"""Alerts a team once when its server goes down and once when it recovers, by e-mail and through its webhook.

A server is down during an outage. Outages leave out the time that we did not monitor, so our own failures are never
mailed. A recount may replace the outage rows, so an `Alert` remembers times instead of rows.
"""

from datetime import datetime, timedelta
from typing import Any

from django.conf import settings
from django.db import transaction
from django.db.models import F, Q
from django.template.loader import render_to_string
from django.urls import reverse
from django.utils import timezone

from challenges import mail, webhooks
from evaluation.models import Alert, Outage, OutageCursor
from scheduler.models import Outcome, Request
from servers.models import Entry
from textmining.http.causes import OUR_FAULTS, Cause
from textmining.measurement.reliability import MIN_OUTAGE_INTERVALS

# An outage is not mailed if it ended longer ago than this, plus the time that detecting it takes.
MAX_OUTAGE_AGE = timedelta(minutes=15)
_MAX_DETECTION_TIME = timedelta(hours=3)
_STOPPED = (Cause.HALTED, Cause.SUSPENDED)


def send_alerts() -> None:
    now = timezone.now()
    not_mailed = Q(entry__alert__told_until=None) | Q(starts_at__gte=F("entry__alert__told_until"))
    recent = Outage.objects.filter(not_mailed, ends_at__gt=now - MAX_OUTAGE_AGE - _MAX_DETECTION_TIME)
    down = Alert.objects.exclude(down_since=None)
    entries = Entry.objects.filter(Q(pk__in=recent.values("entry")) | Q(pk__in=down.values("entry")), recounts=None)
    for entry in entries.select_related("challenge", "server__team"):
        alert = Alert.objects.get_or_create(entry=entry)[0]
        if alert.down_since:
            _mail_recovery(entry, alert)
        else:
            _mail_outage(entry, alert, now)


def _mail_outage(entry: Entry, alert: Alert, now: datetime) -> None:
    detection_time = timedelta(seconds=entry.challenge.heartbeat + 2 * entry.challenge.deadline)
    outages = entry.outages.filter(ends_at__gt=now - MAX_OUTAGE_AGE - detection_time).order_by("starts_at")
    for outage in outages.filter(starts_at__gte=alert.told_until) if alert.told_until else outages:
        if cause := _find_cause_to_mail(entry, outage):
            incident = entry.incidents.filter(cause=cause, last_at__gte=outage.starts_at).order_by("last_at").last()
            details = {"since": outage.starts_at, "cause": cause, "detail": incident.detail if incident else ""}
            _queue_mail(entry, alert, {"down_since": outage.starts_at, "told_until": outage.ends_at}, "down", details)
            return


def _find_cause_to_mail(entry: Entry, outage: Outage) -> Cause | None:
    """Return None for a server that was stopped on purpose, unless it was resumed and then kept failing."""
    if outage.cause not in _STOPPED:
        return Cause(outage.cause)
    within = entry.heartbeats.filter(starts_at__gte=outage.starts_at, starts_at__lt=outage.ends_at)
    latest = list(within.order_by("-starts_at").values_list("starts_at", "failure")[:MIN_OUTAGE_INTERVALS])
    if not latest or any(failure in _STOPPED or failure in OUR_FAULTS for _, failure in latest):
        return None
    requests = entry.requests.filter(purpose__in=Request.MEASURED, planned_at__range=(latest[-1][0], outage.ends_at))
    failed = requests.filter(outcome__in=(Outcome.INVALID, Outcome.REFUSED, Outcome.EXPIRED))
    cause = latest[0][1] or failed.values_list("reason", flat=True).order_by("planned_at").last()
    return Cause(cause) if cause else None


def _mail_recovery(entry: Entry, alert: Alert) -> None:
    assert alert.down_since and alert.told_until
    outage = entry.outages.filter(ends_at__gte=alert.told_until).order_by("starts_at").first()
    if outage:
        up_at = outage.ends_at if outage.closed else None
    else:  # The outage was voided, which does not show that the server is up.
        seen_since = entry.observed_spans.filter(ends_at__gt=alert.told_until).exists()
        cursor = OutageCursor.objects.filter(entry=entry).first()
        up_at = cursor.judged_until if cursor and seen_since and not cursor.run else None
    if up_at is None:
        return
    details = {"since": alert.down_since, "until": up_at, "voided": outage is None}
    _queue_mail(entry, alert, {"down_since": None, "told_until": up_at}, "up", details)


@transaction.atomic
def _queue_mail(entry: Entry, alert: Alert, after: dict[str, Any], template: str, details: dict[str, Any]) -> None:
    """Queue the e-mail and update the alert together, so that neither a second worker nor a restart repeats it."""
    unchanged = Alert.objects.filter(entry=entry, down_since=alert.down_since, told_until=alert.told_until)
    if not unchanged.update(**after):
        return
    server, challenge = entry.server, entry.challenge
    context = details | {
        "entry": entry,
        "page": settings.PUBLIC_URL + reverse("server", args=[challenge.slug, entry.pk]),
        "log": f"{settings.PUBLIC_URL}{reverse('incident-log', args=[challenge.slug])}?server={entry.pk}",
    }
    subject = f"[{challenge.name}] {server.name} {'is down' if template == 'down' else 'has recovered'}"
    with timezone.override(challenge.zone):
        body = render_to_string(f"evaluation/mail/{template}.txt", context)
        # A chat service does not get the incident's detail, which may quote the corpus.
        text = render_to_string("evaluation/mail/webhook.txt", context | {"subject": " ".join(subject.split())})
    members = server.team.members.filter(is_active=True).values_list("email", flat=True)
    mail.queue([server.email.lower(), *members], subject, body)
    webhooks.queue(server.team, text.strip())
