from django.db import migrations


class Migration(migrations.Migration):
    """This is a step of its own, because PostgreSQL may refuse to alter a table whose rows have just changed."""

    dependencies = [("servers", "0009_protocol_settings")]

    operations = [
        migrations.RemoveField(model_name="serverversion", name="formats"),
        migrations.RemoveField(model_name="serverversion", name="offsets"),
        migrations.RemoveField(model_name="serverversion", name="carrier"),
    ]
