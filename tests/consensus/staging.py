"""Creates an annotation query and a silver corpus for the permission tests."""

from datetime import timedelta

from django.utils import timezone

from consensus.models import AnnotationQuery, Silver
from documents.models import Dataset
from documents.queries import store_private_text
from scheduler.models import Request
from tests.support.rows import mention, respond, sent_facts
from textmining.model import title_and_abstract


def stage_annotating(user, entry, name):
    version, dataset = entry.server.current_version(), Dataset.objects.get(slug="texts")
    copy = store_private_text(title_and_abstract("Aspirin", f"planted-pasted-text {name}"), "abstracts", "T")
    content = {"purpose": "annotate", "provider": "abstracts", "documents": [copy.served_id], "size": copy.size}
    request = Request.objects.create(version=version, **content, **sent_facts(130))
    respond(request, 131, [mention(copy.served_id, database_id=name)])
    query = AnnotationQuery.objects.create(
        user=user, types=version.types, expires_at=timezone.now() + timedelta(days=1)
    )
    query.texts.create(name="text", document=copy)
    query.servers.create(version=version, name=name, request=request)
    silver = Silver.objects.create(
        **{"user": user, "dataset": dataset, "corpus": dataset.corpus, "size": 2, "batch": 1, "types": version.types},
        state=Silver.State.DONE,
        annotation_set=dataset.corpus.annotation_sets.create(kind="silver", version=1, ready=True),
        provenance={"origin": "machine-made", "sources": name, "rule": "union"},
        summary={"documents": 0, "mentions": {}},
    )
    silver.voters.create(version=version, name=name, state="finished", due_at=timezone.now())
    return {"inquiry_id": query.pk, "silver_id": silver.pk}
