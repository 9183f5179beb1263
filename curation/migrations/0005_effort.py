from typing import Any

from django.db import migrations, models

EDITED = 3


def recognise_work(apps: Any, schema_editor: Any) -> None:
    """From the traces that only a person leaves: the editor's token, or a manual annotation that was not copied in."""
    sheets, annotations = (apps.get_model("curation", name).objects for name in ("Sheet", "Annotation"))
    here = annotations.filter(workspace=models.OuterRef("workspace"), position=models.OuterRef("position"))
    sheets.exclude(last_save="").update(effort=EDITED)
    sheets.filter(models.Exists(here.filter(origin="manual")), workspace__round__started_from="").update(effort=EDITED)


class Migration(migrations.Migration):
    dependencies = [("curation", "0004_dismissing")]

    operations = [
        migrations.AddField(
            model_name="sheet",
            name="effort",
            field=models.PositiveSmallIntegerField(default=0, help_text="The most so far, `done` aside."),
        ),
        migrations.RunPython(recognise_work, migrations.RunPython.noop),
    ]
