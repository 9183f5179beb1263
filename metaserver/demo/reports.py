"""Runs a few simple taggers on the demo's development sets, so that there are error reports to read."""

import re
import time
from collections.abc import Callable, Iterator

from django.conf import settings
from django.urls import reverse

from challenges.models import Challenge, Team, User
from documents.collections import load_collection
from documents.models import Dataset
from evaluation.runs.models import Run, ScoringJob
from evaluation.runs.periodic_job import run_pending
from evaluation.runs.submissions import save_run
from textmining.model import Collection, Document, Label, Mention

# Each pattern, with the type and the confidence of what it finds.
Rules = list[tuple[str, str, float]]
DRUGS: Rules = [(r"\w+(?:cillin|rubicin|formin|profen|statin|farin|oxacin|xane)", "CHEMICAL", 0.95)]
ENDINGS: Rules = [(r"\w{3,}ol", "CHEMICAL", 0.8), (r"\w{3,}ine", "CHEMICAL", 0.6), (r"\w{3,}in", "CHEMICAL", 0.5)]
GUESSES: Rules = [(r"serum \w+", "CHEMICAL", 0.4), (r"\w{3,}(?:ium|ide|ee|ate)|vitamin", "CHEMICAL", 0.3)]
AILMENTS: Rules = [(r"\w+(?:osis|itis|pathy|aemia|ache|ea|sion)|diabetes", "DISEASE", 0.7)]


def _find_mentions(text: Document, rules: Rules) -> Iterator[Mention]:
    """Yield the mentions that the rules match. Where matches overlap, the earlier rule wins."""
    for index, section in enumerate(text.sections):
        taken: set[int] = set()
        for pattern, type, confidence in rules:
            for match in re.finditer(rf"\b(?:{pattern})\b", section.text, re.IGNORECASE):
                if taken.isdisjoint(place := range(*match.span())):
                    taken.update(place)
                    yield Mention(index, [match.span()], match[0], type, score=confidence)


def _make_tagger(rules: Rules) -> Callable[[Document], Document]:
    return lambda text: Document(text.id, mentions=list(_find_mentions(text, rules)))


def _classify_by_capitals(text: Document) -> Document:
    symbols = len(re.findall(r"\b[A-Z]{3,}\b", " ".join(section.text for section in text.sections)))
    return Document(text.id, labels=[Label("1", 1 - 0.5 / (1 + symbols)) if symbols else Label("0", 0.6)])


def score_taggers(member: User, challenge: Challenge) -> str:
    own = member.teams.get()
    rival = Team.objects.filter(runs__dataset__task__challenge=challenge).exclude(pk=own.pk).earliest("pk")
    systems = [
        ("triage-development", own, "capital letters", _classify_by_capitals),
        ("diseases-development", own, "word endings", _make_tagger(AILMENTS)),
        ("chemicals-development", rival, "short endings", _make_tagger(ENDINGS)),
        ("chemicals-development", own, "drug endings", _make_tagger(DRUGS)),
        ("chemicals-development", own, "all endings", _make_tagger(DRUGS + GUESSES + ENDINGS)),
    ]
    for slug, team, name, system in systems:
        dataset = Dataset.objects.get(task__challenge=challenge, slug=slug)
        answers = Collection([system(text) for text in load_collection(dataset.corpus).documents])
        run = save_run(Run(dataset=dataset, source=Run.Source.FILE, name=name, team=team), answers)
    run_pending()
    while ScoringJob.objects.filter(state__in=ScoringJob.UNFINISHED).exists():  # the worker took one first
        time.sleep(0.1)
        run_pending()
    report, hardest = (
        reverse("report", args=[challenge.slug, run.report.pk]),
        reverse("hardest", args=[challenge.slug, slug]),
    )
    return (
        f"Where a run is wrong, for the team: {settings.PUBLIC_URL}{report}\n"
        f"What most runs get wrong, for the organizer: {settings.PUBLIC_URL}{hardest}"
    )
