from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("challenges", "0007_annotator_invitations"),
        ("servers", "0007_risk_of_users_texts"),
    ]

    operations = [
        migrations.AddField(
            model_name="entry",
            name="events",
            field=models.ManyToManyField(
                blank=True, help_text="Those that its team sees.", related_name="+", to="challenges.auditevent"
            ),
        ),
        migrations.AddField(
            model_name="entry",
            name="withdrawn_at",
            field=models.DateTimeField(blank=True, help_text="From then on it is sent nothing.", null=True),
        ),
    ]
