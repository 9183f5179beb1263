from django.db import migrations, models


class Migration(migrations.Migration):
    """Renames a model and rewords help texts. The database stays as it is."""

    dependencies = [("evaluation", "0017_recount_outages")]

    operations = [
        migrations.SeparateDatabaseAndState(
            state_operations=[
                migrations.RenameModel("Trail", "ScoringCursor"),
                migrations.AlterModelTable("ScoringCursor", "evaluation_trail"),
                migrations.AlterField(
                    "scoringcursor",
                    "entry",
                    models.OneToOneField(
                        "servers.entry",
                        models.CASCADE,
                        primary_key=True,
                        related_name="scoring_cursor",
                        serialize=False,
                    ),
                ),
                migrations.AlterField(
                    "scoringcursor",
                    "steps",
                    models.PositiveIntegerField(
                        default=0, help_text="Rises with each move, so that two workers cannot clash."
                    ),
                ),
                migrations.AlterField(
                    "scoringcursor", "planned_at", models.DateTimeField(help_text="Of the last request that was read.")
                ),
                migrations.AlterField(
                    "scoringcursor",
                    "corpora",
                    models.JSONField(default=list, help_text="The ids of the corpora that had gold."),
                ),
                migrations.AlterField(
                    "scoringcursor",
                    "retry_at",
                    models.DateTimeField(null=True, blank=True, help_text="When to try again after scoring failed."),
                ),
                migrations.AlterField(
                    "scoringcursor",
                    "awaits_job",
                    models.BooleanField(default=False, help_text="It is too large to score in the periodic job."),
                ),
                migrations.AlterField(
                    "firstoutcome",
                    "revision",
                    models.PositiveIntegerField(default=0, help_text="The revision of the cursor that added it."),
                ),
                migrations.AlterField(
                    "livescore",
                    "fingerprint",
                    models.CharField(max_length=64, help_text="A hash of everything that it was computed from."),
                ),
                migrations.AlterField(
                    "livescore", "headline", models.JSONField(help_text="Its main measures and counts.")
                ),
            ]
        )
    ]
