"""Rename models. Their tables and columns keep their names, so this runs no SQL on them."""

from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("curation", "0005_effort")]

    operations = [
        migrations.AlterModelTable("Sense", "curation_sense"),
        migrations.RenameModel("Sense", "LexiconEntry"),
        migrations.AlterModelTable("Sheet", "curation_sheet"),
        migrations.RenameModel("Sheet", "DocumentState"),
        migrations.AlterModelTable("Tally", "curation_tally"),
        migrations.RenameModel("Tally", "ClassCount"),
        migrations.AlterField(
            "lexiconentry",
            "workspace",
            models.ForeignKey("curation.workspace", models.CASCADE, related_name="lexicon", db_index=False),
        ),
        migrations.AlterField(
            "documentstate",
            "workspace",
            models.ForeignKey("curation.workspace", models.CASCADE, related_name="document_states", db_index=False),
        ),
        migrations.AlterField(
            "classcount",
            "workspace",
            models.ForeignKey("curation.workspace", models.CASCADE, related_name="class_counts", db_index=False),
        ),
        migrations.AlterField(
            "lexiconentry",
            "key",
            models.CharField(max_length=60, help_text="The start of the term, by which it is looked up."),
        ),
        migrations.AlterField(
            "annotation", "term", models.TextField(help_text="The text, with its letter case folded.")
        ),
        migrations.AlterField(
            "round",
            "seed",
            models.JSONField(default=dict, blank=True, help_text="What the round starts from, as data."),
        ),
        migrations.AlterField(
            "documentstate",
            "effort",
            models.PositiveSmallIntegerField(default=0, help_text="The highest `Effort` below DONE."),
        ),
        migrations.AlterField(
            "documentstate",
            "last_save",
            models.CharField(max_length=36, blank=True, help_text="The token of the last saved change."),
        ),
    ]
