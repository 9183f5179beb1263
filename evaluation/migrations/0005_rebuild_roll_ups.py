from datetime import UTC, datetime
from typing import Any

from django.db import migrations
from django.utils import timezone


def order_rebuilds(apps: Any, schema_editor: Any) -> None:
    """The first release's roll-ups lack what the ranking and the overview need. The worker adds it from the rows."""
    wholes = apps.get_model("evaluation", "RollUp").objects.filter(grain="whole")
    outdated = {entry_id for entry_id, totals in wholes.values_list("entry", "totals") if "patterns" not in totals}
    recount, period = apps.get_model("evaluation", "Recount"), {"since": datetime.min.replace(tzinfo=UTC)}
    recount.objects.bulk_create(recount(entry_id=id, until=timezone.now(), **period) for id in sorted(outdated))


class Migration(migrations.Migration):
    dependencies = [("evaluation", "0004_alerts")]
    operations = [migrations.RunPython(order_rebuilds, migrations.RunPython.noop)]
