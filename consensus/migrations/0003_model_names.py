"""Rename models. Their tables and columns keep their names, so this runs no SQL on them."""

from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("consensus", "0002_deleting_silver")]

    operations = [
        migrations.AlterModelTable("Inquiry", "consensus_inquiry"),
        migrations.RenameModel("Inquiry", "AnnotationQuery"),
        migrations.AlterModelTable("InquiryText", "consensus_inquirytext"),
        migrations.RenameModel("InquiryText", "QueryText"),
        migrations.AlterModelTable("Ask", "consensus_ask"),
        migrations.RenameModel("Ask", "QueriedServer"),
        migrations.AlterField(
            "querytext",
            "inquiry",
            models.ForeignKey(
                "consensus.annotationquery", models.CASCADE, related_name="texts", db_column="inquiry_id"
            ),
        ),
        migrations.RenameField("querytext", "inquiry", "query"),
        migrations.AlterField(
            "queriedserver",
            "inquiry",
            models.ForeignKey(
                "consensus.annotationquery", models.CASCADE, related_name="servers", db_column="inquiry_id"
            ),
        ),
        migrations.RenameField("queriedserver", "inquiry", "query"),
    ]
