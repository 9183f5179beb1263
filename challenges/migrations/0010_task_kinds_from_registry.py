from django.db import migrations, models

import textmining.tasks


class Migration(migrations.Migration):
    dependencies = [
        ("challenges", "0009_new_scores"),
    ]

    operations = [
        migrations.AlterField(
            model_name="task",
            name="kind",
            field=models.CharField(choices=textmining.tasks.list_kind_choices, default="mentions", max_length=16),
        ),
    ]
