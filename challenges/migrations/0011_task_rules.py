import django.core.validators
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("challenges", "0010_task_kinds_from_registry"),
    ]

    operations = [
        migrations.AddField(
            model_name="task",
            name="extra_measures",
            field=models.JSONField(
                blank=True,
                default=list,
                help_text="Shown beside the measure that ranks. Each has a name, measure and options.",
            ),
        ),
        migrations.AddField(
            model_name="task",
            name="feedback_limit",
            field=models.PositiveSmallIntegerField(
                blank=True,
                help_text="Scores that a team gets each day on a blinded development set. Empty: such a set takes final runs.",
                null=True,
                validators=[django.core.validators.MinValueValidator(1), django.core.validators.MaxValueValidator(100)],
            ),
        ),
        migrations.AddField(
            model_name="task",
            name="given",
            field=models.JSONField(
                blank=True, default=list, help_text="The layers that come with the texts: mentions."
            ),
        ),
        migrations.AddField(
            model_name="task",
            name="ranked_run",
            field=models.CharField(
                choices=[("best", "best"), ("last", "last"), ("marked", "marked")],
                default="best",
                help_text="Which of a team's final runs ranks.",
                max_length=8,
            ),
        ),
    ]
