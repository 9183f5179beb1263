"""Each request is rewritten three times. By default PostgreSQL lets a fifth of a table die before it reuses the space,
and until then every sweep wades through the dead entries of the index of unsettled requests.
"""

from typing import Any

from django.db import migrations


def vacuum_sooner(apps: Any, editor: Any) -> None:
    if editor.connection.vendor == "postgresql":
        editor.execute("ALTER TABLE scheduler_request SET (autovacuum_vacuum_scale_factor = 0.01)")


class Migration(migrations.Migration):
    dependencies = [("scheduler", "0006_latest_incidents")]
    operations = [migrations.RunPython(vacuum_sooner, migrations.RunPython.noop)]
