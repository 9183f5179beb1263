"""Mails a queue's failures to the server's contact: the first at once, and later ones together."""

from datetime import datetime, timedelta

from django.conf import settings
from django.db import transaction
from django.db.models import Count, Max
from django.template.defaultfilters import pluralize
from django.template.loader import render_to_string
from django.urls import reverse
from django.utils import timezone

from challenges import mail
from scheduler.models import Request
from scheduler.queues.models import Queue
from scheduler.queues.rules import RELATED
from scheduler.queues.status import QueueStatus, explain_failure, find_failures

MAIL_EVERY = timedelta(minutes=30)


def schedule_mail(queue: Queue, now: datetime) -> None:
    """The caller saves the queue."""
    if queue.mail_due_at is None:
        queue.mail_due_at = max(now, queue.mailed_at + MAIL_EVERY) if queue.mailed_at else now


def mail_failures() -> None:
    for queue in Queue.objects.filter(mail_due_at__lte=timezone.now()).select_related(*RELATED):
        _mail_queue_failures(queue)


@transaction.atomic
def _mail_queue_failures(queue: Queue) -> None:
    row, now = Queue.objects.filter(pk=queue.pk), timezone.now()
    # Claimed before the failures are read, so that none is mailed twice and a later failure schedules a new mail.
    if not row.filter(mail_due_at=queue.mail_due_at).update(mail_due_at=None, mailed_at=now):
        return
    not_yet_mailed = find_failures(queue).filter(pk__gt=queue.mailed_request)
    causes = list(
        not_yet_mailed.values("reason").annotate(count=Count("pk"), last=Max("pk")).order_by("-count", "reason")
    )
    if not causes or not mail.is_set_up():
        row.update(mailed_at=queue.mailed_at)
        return
    server, challenge, total = queue.entry.server, queue.entry.challenge, sum(each["count"] for each in causes)
    context = {
        "queue": queue,
        "standing": QueueStatus(queue),
        "total": total,
        "causes": [(each["count"], explain_failure(Request.objects.get(pk=each["last"]))) for each in causes],
        "minutes": MAIL_EVERY // timedelta(minutes=1),
        "page": settings.PUBLIC_URL + reverse("queue", args=[challenge.slug, queue.pk]),
    }
    with timezone.override(challenge.zone):
        body = render_to_string("scheduler/queues/failures.txt", context)
    subject = f"[{challenge.name}] {server.name}: {total} failure{pluralize(total)} in the queue {queue.dataset.slug}"
    mail.queue([server.email], subject, body)
    row.update(mailed_request=max(each["last"] for each in causes))
