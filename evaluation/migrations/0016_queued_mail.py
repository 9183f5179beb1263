from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [
        ("evaluation", "0015_recheck_pubannotation_replies"),
    ]

    operations = [
        migrations.RemoveField(
            model_name="alert",
            name="retry_at",
        ),
    ]
