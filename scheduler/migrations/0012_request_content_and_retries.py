from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("scheduler", "0011_trials_as_a_purpose"),
    ]

    operations = [
        migrations.AddField(
            model_name="request",
            name="content",
            field=models.JSONField(blank=True, help_text="A summary of the answer, as `content.Content`.", null=True),
        ),
        migrations.AddField(
            model_name="request",
            name="is_retry",
            field=models.BooleanField(
                blank=True, help_text="A queue asks again for a document that failed.", null=True
            ),
        ),
    ]
