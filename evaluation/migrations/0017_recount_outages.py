from typing import Any

from django.db import migrations
from django.utils import timezone


def order_recounts(apps: Any, schema_editor: Any) -> None:
    """Answered requests now outweigh a failed heartbeat. A recount of any period follows all heartbeats again."""
    recount, now = apps.get_model("evaluation", "Recount"), timezone.now()
    entries = apps.get_model("evaluation", "ObservedSpan").objects.values_list("entry", flat=True)
    recount.objects.bulk_create(recount(entry_id=id, since=now, until=now) for id in sorted(set(entries)))


class Migration(migrations.Migration):
    dependencies = [("evaluation", "0016_queued_mail")]
    operations = [migrations.RunPython(order_recounts, migrations.RunPython.noop)]
