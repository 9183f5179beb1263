"""Hides a deleted silver corpus at once and removes it in batches, since it may have 70,000 responses."""

from datetime import timedelta

from django.db import DEFAULT_DB_ALIAS, transaction
from django.db.models import ProtectedError
from django.db.models.deletion import Collector
from django.utils import timezone

from challenges.audit import Actor, record
from common.long_jobs import fail
from consensus.models import Attempt, Silver
from consensus.server_load import delete_requests
from consensus.silver.requests import stop
from documents.models import AnnotationSet, Markup

# By then its requests have ended, and a curation round that had just started from it has its copy.
GRACE = timedelta(hours=1)
ROWS_AT_ONCE = 200


def discard(silver: Silver, by: Actor) -> None:
    stop(silver)
    with transaction.atomic():
        rows = Silver.objects.filter(pk=silver.pk, deleted_at=None)
        fail(rows.filter(state__in=Silver.UNFINISHED), "Deleted.")
        if rows.update(deleted_at=timezone.now()) and by.user != silver.user:
            record(silver.dataset.task.challenge, by, "deleted", "silver corpus", silver.title)


def remove_discarded() -> None:
    """Remove one batch of a deleted silver corpus's rows. This is a periodic job."""
    if (silver := Silver.objects.filter(deleted_at__lte=timezone.now() - GRACE).order_by("deleted_at").first()) is None:
        return
    stored = silver.annotation_set
    if requests := [*Attempt.objects.filter(voter__silver=silver).values_list("request", flat=True)[:ROWS_AT_ONCE]]:
        with transaction.atomic():
            Attempt.objects.filter(request__in=requests).delete()
            delete_requests(requests)
    elif stored is None or _is_needed(stored, silver):
        silver.delete()
    elif markups := [*stored.markups.values_list("pk", flat=True)[:ROWS_AT_ONCE]]:
        AnnotationSet.objects.filter(pk=stored.pk).update(ready=False)
        Markup.objects.filter(pk__in=markups).delete()
    else:
        with transaction.atomic():
            silver.delete()
            AnnotationSet.objects.filter(pk=stored.pk).delete()


def _is_needed(stored: AnnotationSet, silver: Silver) -> bool:
    """Return whether another row, such as a curation project, still refers to the annotations."""
    try:
        Collector(DEFAULT_DB_ALIAS).collect([stored])
    except ProtectedError as refusal:
        return bool(set(refusal.protected_objects) - {silver})
    return False
