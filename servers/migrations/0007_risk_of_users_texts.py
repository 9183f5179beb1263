from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("servers", "0006_annotates_while_measured"),
    ]

    operations = [
        migrations.AlterField(
            model_name="server",
            name="annotates_for_users",
            field=models.BooleanField(
                default=False,
                help_text="Any signed-in user may then send it texts, and see its name, answers, speed and score on "
                "open gold. These requests count in no challenge, and wait while the server is measured. Heartbeats "
                "go on: a server that ignores them while it works past a text's deadline can be charged an outage.",
                verbose_name="annotate users' texts",
            ),
        ),
    ]
