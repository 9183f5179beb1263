from typing import Any

from django.db import migrations

from documents.fingerprints import compute_fingerprint


def fill_fingerprints(apps: Any, schema_editor: Any) -> None:
    Document, CorpusMember = (apps.get_model("documents", name) for name in ("Document", "CorpusMember"))
    ids = sorted(set(CorpusMember.objects.values_list("document", flat=True)))
    for start in range(0, len(ids), 500):
        documents = list(Document.objects.filter(pk__in=ids[start : start + 500]).only("sections"))
        for document in documents:
            document.fingerprint = compute_fingerprint(section["text"] for section in document.sections)
        Document.objects.bulk_update(documents, ["fingerprint"])


class Migration(migrations.Migration):
    dependencies = [("documents", "0007_fingerprints_and_earlier_sets")]

    operations = [migrations.RunPython(fill_fingerprints, migrations.RunPython.noop)]
