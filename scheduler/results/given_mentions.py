"""Adds to a request's texts the mentions that their task gives to every system."""

from collections import defaultdict
from collections.abc import Collection, Mapping

from challenges.models import Task
from documents.blinding import explain_withheld_mentions
from documents.given import load_served_mentions
from documents.models import Dataset
from scheduler.models import Request
from textmining.providers import ServedText, TextWithMentions

Texts = Mapping[str, ServedText]


def add_given_mentions(texts: Mapping[int, Texts]) -> dict[int, Texts]:
    """Take texts by request id and served id, and return them with the mentions of each window's or queue's sets."""
    found = dict(texts)
    if not texts or not Task.objects.exclude(given=[]).exists():
        return found
    requests = Request.objects.filter(pk__in=texts, occurrence__isnull=False)
    by_source = defaultdict(list)
    for id, window, queue in requests.values_list("pk", "occurrence__window", "occurrence__queue__dataset"):
        by_source[window, queue].append(id)
    for (window, queue), ids in by_source.items():
        sent = Dataset.objects.filter(pk=queue) if queue else Dataset.objects.filter(windows__in=[window])
        datasets = list(sent.select_related("task", "corpus", "gold").order_by("-pk"))
        found |= {id: add_mentions_of(datasets, texts[id]) for id in ids}
    return found


def add_mentions_of(datasets: Collection[Dataset], texts: Texts) -> Texts:
    found = dict(texts)
    for dataset in datasets:
        if dataset.task.given and not explain_withheld_mentions(dataset, datasets):
            for id, mentions in load_served_mentions(dataset, list(texts)).items():
                found[id] = text = TextWithMentions(*texts[id])
                text.given = mentions
    return found
