"""Have the worker compute again the figures whose rules have changed."""

from datetime import UTC, datetime
from typing import Any

from django.db import migrations
from django.db.models import F
from django.utils import timezone


def mark_retries(apps: Any, schema_editor: Any) -> None:
    """A queue's request is a retry if the one before it, void ones aside, failed on the same document."""
    requests = apps.get_model("scheduler", "Request").objects
    for queue in apps.get_model("scheduler", "Queue").objects.values_list("pk", flat=True):
        sent = requests.filter(occurrence__queue=queue).order_by("planned_at", "pk")
        failed = None
        for id, documents, outcome in list(sent.values_list("pk", "documents", "outcome")):
            if documents == failed:
                requests.filter(pk=id).update(is_retry=True)
            if outcome != "void":
                failed = None if outcome == "answered" else documents


def order_recounts(apps: Any, schema_editor: Any) -> None:
    """Failures now count in speed by load, and a queue's retries no longer count as documents."""
    wholes = apps.get_model("evaluation", "RollUp").objects.filter(grain="whole")
    entries = {entry for entry, totals in wholes.values_list("entry", "totals") if totals.get("unanswered")}
    recount, period = apps.get_model("evaluation", "Recount"), {"since": datetime.min.replace(tzinfo=UTC)}
    recount.objects.bulk_create(recount(entry_id=id, until=timezone.now(), **period) for id in sorted(entries))


def order_scoring(apps: Any, schema_editor: Any) -> None:
    """Live scores need their documents, and the intervals of paired tests have changed."""
    apps.get_model("evaluation", "LiveScore").objects.update(fingerprint="")
    apps.get_model("evaluation", "Trail").objects.update(scored_basis="")
    apps.get_model("evaluation", "Ranking").objects.update(revision=F("revision") + 1)


class Migration(migrations.Migration):
    dependencies = [("evaluation", "0013_shared_documents"), ("scheduler", "0012_request_content_and_retries")]
    operations = [
        migrations.RunPython(step, migrations.RunPython.noop) for step in (mark_retries, order_recounts, order_scoring)
    ]
