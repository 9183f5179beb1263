from django.db import migrations

KINDS = ("mentions", "concepts", "act", "imt", "events")


def number_the_gold(apps, schema_editor):  # type: ignore[no-untyped-def]
    alias = schema_editor.connection.alias
    datasets = apps.get_model("documents", "Dataset").objects.using(alias).exclude(gold=None)
    for dataset in datasets.select_related("gold"):
        dataset.gold_versions.create(number=1, gold=dataset.gold, created_at=dataset.gold.created_at)
    datasets.update(gold_version=1)
    # A task's kind was free text, and servers were asked for mentions whatever it said.
    apps.get_model("challenges", "Task").objects.using(alias).exclude(kind__in=KINDS).update(kind="mentions")


class Migration(migrations.Migration):
    dependencies = [("documents", "0004_gold_versions_and_vocabularies"), ("challenges", "0006_task_settings")]

    operations = [migrations.RunPython(number_the_gold, migrations.RunPython.noop)]
