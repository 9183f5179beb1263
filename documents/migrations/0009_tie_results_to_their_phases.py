"""Give phases back the texts and the period that an earlier release let an organizer take from them."""

from datetime import timedelta
from typing import Any

from django.db import migrations
from django.db.models import Max


def keep_replaced_texts(apps: Any, schema_editor: Any) -> None:
    Dataset, Occurrence = apps.get_model("documents", "Dataset"), apps.get_model("scheduler", "Occurrence")
    for dataset in list(Dataset.objects.select_related("task")):
        occurrences = Occurrence.objects.filter(phase__challenge=dataset.task.challenge_id, window__isnull=False)
        sent = {id for ids in occurrences.values_list("corpus_ids", flat=True).distinct() for id in ids}
        versions = dataset.gold_versions.filter(gold__corpus__in=sent - {dataset.corpus_id}).select_related("gold")
        for corpus_id, version in {each.gold.corpus_id: each for each in versions.order_by("number")}.items():
            Dataset.objects.create(
                **{
                    name: getattr(dataset, name) for name in ("task_id", "split", "blinded", "classes", "vocabulary_id")
                },
                slug=f"{dataset.slug[:30]}-earlier-{dataset.pk}-{corpus_id}"[:50],
                corpus_id=corpus_id,
                gold=version.gold,
                gold_version=version.number,
                replaced_by=dataset,
            )


def restore_periods(apps: Any, schema_editor: Any) -> None:
    Phase, Request = apps.get_model("challenges", "Phase"), apps.get_model("scheduler", "Request")
    for phase in Phase.objects.exclude(ends_at=None):
        # A few requests always follow an end that was set to the present.
        later = Request.objects.filter(occurrence__phase=phase, planned_at__gt=phase.ends_at + timedelta(minutes=1))
        if last := later.aggregate(last=Max("planned_at"))["last"]:
            phase.ends_at = last + timedelta(seconds=1)
            phase.save(update_fields=["ends_at"])


class Migration(migrations.Migration):
    dependencies = [("documents", "0008_fill_fingerprints"), ("scheduler", "0011_trials_as_a_purpose")]

    operations = [
        migrations.RunPython(keep_replaced_texts, migrations.RunPython.noop),
        migrations.RunPython(restore_periods, migrations.RunPython.noop),
    ]
