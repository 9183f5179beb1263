"""Creates the demo's three tasks, each with a training, a development and a blinded test set."""

from collections.abc import Callable
from datetime import timedelta
from typing import Any

from django.utils import timezone
from msgspec.structs import replace

from challenges.audit import page_actor
from challenges.models import Challenge, Task, User
from documents.gold import publish_gold
from documents.models import Dataset
from metaserver.demo import SAMPLE_DIR
from organizer import corpora, tasks
from textmining.files.corpus import load_corpus
from textmining.model import Collection, Document, Label, Mention

PROVIDER_OF = {"training": "patents", "development": "abstracts", "test": "pubmed"}
CLASSES = {"TRIVIAL": "CHEMICAL", "SYSTEMATIC": "CHEMICAL"}


def _keep_chemicals(document: Document) -> Document:
    """Keep the chemicals, and give each a class that depends only on its spelling."""
    found = [each for each in document.mentions if each.type == "CHEMICAL"]
    return replace(
        document, mentions=[replace(each, type="TRIVIAL" if each.text.isalpha() else "SYSTEMATIC") for each in found]
    )


def _list_diseases(document: Document) -> Document:
    names = {each.text.lower() for each in document.mentions if each.type == "DISEASE"}
    return replace(document, mentions=[Mention(0, [], name, "DISEASE") for name in sorted(names)])


def _label_by_genes(document: Document) -> Document:
    names_a_gene = any(each.type == "GENE" for each in document.mentions)
    return replace(document, mentions=[], labels=[Label("1" if names_a_gene else "0")])


TASKS: dict[str, tuple[Callable[[Document], Document], dict[str, Any]]] = {
    "chemicals": (_keep_chemicals, {"name": "Chemical mentions", "description": "Find every name of a chemical."}),
    "diseases": (_list_diseases, {"name": "Diseases", "kind": "concepts", "description": "List each text's diseases."}),
    "triage": (
        _label_by_genes,
        {"name": "Triage", "kind": "act", "description": "Rank the texts that name a gene first."},
    ),
}


def publish_tasks(organizer: User, challenge: Challenge) -> None:
    by, now = page_actor(organizer)._replace(confirmed=True), timezone.now().replace(second=0, microsecond=0)
    # The servers are sent the same texts. Left blinded there, the public sets' gold would be withheld.
    for dataset in corpora.get_datasets(challenge).exclude(slug=PROVIDER_OF["test"]):
        corpora.save_settings(dataset, {"split": Dataset.Split.DEVELOPMENT, "blinded": False}, by)
    texts = {split: load_corpus(SAMPLE_DIR / f"{name}.pubtator").documents for split, name in PROVIDER_OF.items()}
    opened = {"published": True, "test_starts_at": now, "ends_at": now + timedelta(days=14)}
    for slug, (annotate, values) in TASKS.items():
        tasks.save_task(task := Task(challenge=challenge), {"slug": slug, **values, **opened}, by)
        for split, documents in texts.items():
            name, gold, reason = f"{slug}-{split}", list(map(annotate, documents)), ""
            if name == "chemicals-development":
                draft = [replace(gold[0], mentions=gold[0].mentions[1:]), *gold[1:]]
                publish_gold(task, name, Collection(draft), PROVIDER_OF[split], by, split=split)
                reason = "A mention was missing from the first title."
            dataset = publish_gold(task, name, Collection(gold), PROVIDER_OF[split], by, split=split, reason=reason)
            if slug == "chemicals":
                corpora.save_settings(dataset, {"classes": CLASSES}, by)
