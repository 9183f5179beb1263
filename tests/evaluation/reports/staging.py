"""Published tasks with scored runs, made through the product's own functions."""

from challenges.audit import page_actor
from challenges.models import User
from documents.gold import publish_gold
from evaluation.runs.content import pack_files
from evaluation.runs.models import Run, RunContent
from evaluation.runs.periodic_job import SCORING
from evaluation.runs.submissions import save_run
from tests.support.rows import at
from textmining.files.sources import Upload
from textmining.model import Collection, Document, Mention, title_and_abstract

LONG_AGO = at(-3650 * 86_400)


def organizing():
    return page_actor(User.objects.get(email="organizer@example.org"))


def make_task(challenge, slug, kind="mentions", **fields):
    return challenge.tasks.create(slug=slug, kind=kind, published=True, test_starts_at=LONG_AGO, **fields)


def make_set(task, slug, gold, split="development"):
    return publish_gold(task, slug, Collection(gold), "abstracts", organizing(), split=split)


def score_run(dataset, name, predictions, team=None, **fields):
    """Save and score a run, and return its report."""
    run = Run(dataset=dataset, name=name, team=team, **{"source": "file", "final": dataset.blinded} | fields)
    save_run(run, Collection(predictions))
    RunContent.objects.filter(run=run).update(files=pack_files([Upload("run.txt", b"As it was sent.")]))
    SCORING.run_waiting()
    return Run.objects.get(pk=run.pk).report


def marked(id, title, abstract, *mentions):
    """Each mention is its words, its type and perhaps a confidence. It marks every place where the words stand."""
    document = Document(id, title_and_abstract(title, abstract))
    for words, type, *confidence in mentions:
        for section, text in enumerate((title, abstract)):
            starts = [at for at in range(len(text)) if text.startswith(words, at)]
            document.mentions += [
                Mention(section, [(at, at + len(words))], words, type, [], *confidence) for at in starts
            ]
    return document
