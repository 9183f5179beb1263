import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("challenges", "0007_annotator_invitations"),
        ("documents", "0006_imports_of_gold"),
        ("evaluation", "0012_live_quality"),
        ("servers", "0007_risk_of_users_texts"),
    ]

    operations = [
        migrations.AddField(
            model_name="firstoutcome",
            name="revision",
            field=models.PositiveIntegerField(default=0, help_text="The revision of the trail that added it."),
        ),
        migrations.AddField(
            model_name="livescore",
            name="documents",
            field=models.BinaryField(default=b"", help_text="Of a score that is ranked, as packed `DocumentScores`."),
        ),
        migrations.CreateModel(
            name="VoidDocument",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "document",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="documents.document",
                    ),
                ),
                (
                    "entry",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="void_documents",
                        to="servers.entry",
                    ),
                ),
                (
                    "phase",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="challenges.phase",
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("entry", "phase", "document"), name="one_void_document")
                ],
            },
        ),
    ]
