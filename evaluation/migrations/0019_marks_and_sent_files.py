from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("evaluation", "0018_scoring_cursor"),
    ]

    operations = [
        migrations.AddField(
            model_name="run",
            name="marked",
            field=models.BooleanField(default=False, help_text="Its team chose it as the one that ranks."),
        ),
        migrations.AddField(
            model_name="runcontent",
            name="files",
            field=models.BinaryField(
                help_text="The uploaded files as they were sent. A queue's run has none.", null=True
            ),
        ),
    ]
