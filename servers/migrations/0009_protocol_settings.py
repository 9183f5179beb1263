from typing import Any

from django.db import migrations, models

COLUMNS_BY_PROTOCOL = {"becalm": ("formats", "offsets"), "pubannotation": ("carrier",)}


def move_settings(apps: Any, schema_editor: Any) -> None:
    versions = apps.get_model("servers", "ServerVersion").objects.using(schema_editor.connection.alias)
    for row in list(versions.values("pk", "protocol", "formats", "offsets", "carrier")):
        pk, protocol = row.pop("pk"), row.pop("protocol")
        used = COLUMNS_BY_PROTOCOL.get(protocol, ())
        versions.filter(pk=pk).update(settings={name: value for name, value in row.items() if value or name in used})


class Migration(migrations.Migration):
    dependencies = [("servers", "0008_history_and_withdrawal")]

    operations = [
        migrations.AddField(
            model_name="serverversion",
            name="settings",
            field=models.JSONField(blank=True, default=dict, help_text="The values of its protocol's settings."),
        ),
        migrations.RunPython(move_settings),
    ]
