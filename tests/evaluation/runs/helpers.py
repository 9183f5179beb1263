"""Forty texts, each with one gold mention, so that a run's figures can be worked out by hand."""

from datetime import timedelta

from django.core.files.uploadedfile import SimpleUploadedFile
from django.utils import timezone

from challenges.audit import FILE_ACTOR
from challenges.models import Task
from documents.gold import publish_gold
from textmining.model import Collection, Document, Mention, title_and_abstract

API, PAGES = "/api/v1/challenges/trial/", "/challenges/trial/"
SIZE = 40
FIRST_ID = {"dev": 100, "test": 200}


def gold(slug, annotated=SIZE):
    return Collection(
        [
            Document(
                str(FIRST_ID[slug] + number),
                title_and_abstract("Aspirin helps", f"Text {number} of {slug}."),
                mentions=[Mention(0, [(0, 7)], "Aspirin", "HIDDENCLASS")] * (number < annotated),
            )
            for number in range(SIZE)
        ]
    )


def set_gold(slug, annotated=SIZE):
    split = {"dev": "development", "test": "test"}[slug]
    return publish_gold(Task.objects.get(), slug, gold(slug, annotated), "abstracts", FILE_ACTOR, split=split)


def open_task():
    now = timezone.now()
    Task.objects.update(published=True, test_starts_at=now - timedelta(days=1), ends_at=now + timedelta(days=1))
    return set_gold("dev"), set_gold("test")


def rows(slug, right, wrong=0):
    first = FIRST_ID[slug]
    lines = [f"{first + n}\tT:0:7\n" for n in range(right)] + [f"{first + n}\tT:8:13\n" for n in range(wrong)]
    return "".join(lines).encode()


def uploads(files):
    named = files if isinstance(files, dict) else {"run.tsv": files}
    return [SimpleUploadedFile(name, data) for name, data in named.items()]


def upload(client, slug, files, status=202, route="upload-run", **fields):
    response = client.post(f"{API}corpora/{slug}/{route}/", {"files": uploads(files), **fields})
    assert response.status_code == status, response.content
    return response.json()


def read(client, path, status=200):
    response = client.get(API + path)
    assert response.status_code == status, response.content
    return response.json()


def publish_results():
    Task.objects.update(results_published=True)
