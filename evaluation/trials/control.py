"""Starts a trial, and decides who may read one. Blinded datasets are never used, even for an organizer."""

from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import Q, QuerySet
from django.http import Http404
from django.shortcuts import get_object_or_404

from challenges import rate_limits
from challenges.access import challenges_visible_to, open_challenge
from challenges.models import Challenge, User
from documents.access import datasets_visible_to, may_see_gold
from documents.gold import LABELS, count_classes, map_to_entity_type
from documents.models import CorpusMember, Dataset, Document
from evaluation.scoring_setup import build_options
from evaluation.trials.models import Trial
from scheduler.models import Request
from scheduler.probes.resends import send_unscored
from servers.access import entries_visible_to
from servers.models import Entry
from textmining.files.syntax import quote_value
from textmining.model import normalise_type
from textmining.protocols.bioc import normalize_category
from textmining.tasks import list_typed_kinds

TRIALS = rate_limits.Rate("tests of this server", 30, 60)


def list_learning_sets(user: User, challenge: Challenge) -> list[Dataset]:
    of_terms = Q(task__challenge=challenge, task__kind__in=list_typed_kinds())
    public = datasets_visible_to(user).filter(of_terms, blinded=False, gold__isnull=False)
    # Where a document is in two, curated concepts come before mentions.
    return [each for each in public.order_by("task__kind", "pk") if may_see_gold(user, each)]


def start_trial(user: User, entry: Entry, document_id: str, category: str = "", corpus: str = "") -> Trial:
    """Raises ValidationError by field, or RateLimited."""
    version = entry.server.current_version()
    if not version.get_protocol().allows_trials:
        raise ValidationError({"server": f"{entry.server.name} speaks {version.protocol}. This tests bioc services."})
    if entry.state == Entry.State.SUSPENDED:
        raise ValidationError({"server": "An organizer has suspended this server."})
    category = normalize_category(category) or (version.mapped_types[0] if len(version.mapped_types) == 1 else "")
    if category not in version.mapped_types:
        raise ValidationError(
            {"category": f"Choose one that {entry.server.name} declares: {', '.join(version.mapped_types)}."}
        )
    dataset, document = _find_document(user, entry.challenge, document_id.strip(), category, corpus)
    rate_limits.count_use(TRIALS, entry.pk)
    with transaction.atomic():
        request = send_unscored(entry, Request.Purpose.TRIAL, document.provider, [document.served_id], document.size)
        return Trial.objects.create(request=request, dataset=dataset, document=document, category=category)


def _find_document(user: User, challenge: Challenge, id: str, category: str, corpus: str) -> tuple[Dataset, Document]:
    """Give the same error for a blinded dataset's document as for one that does not exist."""
    if not (datasets := [each for each in list_learning_sets(user, challenge) if corpus in ("", each.slug)]):
        named = f" named {quote_value(corpus)}" if corpus else ""
        raise ValidationError({"corpus": f"This challenge has no learning corpus{named} that is open to you."})
    if not (datasets := [each for each in datasets if _has_gold_for(each, category)]):
        raise ValidationError({"category": f"{corpus or 'The learning corpus'} has no gold in {category}."})
    for dataset in datasets:
        members = CorpusMember.objects.filter(corpus=dataset.corpus_id).select_related("document")
        if member := members.filter(document__source_id=id).first() or members.filter(document__served_id=id).first():
            return dataset, member.document
    raise ValidationError({"document": f"{quote_value(id)} is not in {' or '.join(each.slug for each in datasets)}."})


def _has_gold_for(dataset: Dataset, category: str) -> bool:
    """Against a gold without this category, every right answer would be shown as wrong."""
    assert dataset.gold
    classes, mapping = count_classes(dataset.gold).keys() - {LABELS}, build_options(dataset).type_map
    return any(normalise_type(map_to_entity_type(mapping, name)) in ("", normalise_type(category)) for name in classes)


def trials_visible_to(user: User, challenge: Challenge) -> QuerySet[Trial]:
    """Leave out the trials on a dataset that has been blinded since."""
    entries = entries_visible_to(user).filter(challenge=challenge)
    trials = Trial.objects.filter(dataset__in=list_learning_sets(user, challenge), request__entry__in=entries)
    return trials.select_related("request__version__server", "request__entry", "dataset__task__challenge", "document")


def open_trial(user: User, slug: str, request_id: int) -> Trial:
    trial = get_object_or_404(trials_visible_to(user, open_challenge(challenges_visible_to(user), slug)), pk=request_id)
    if not CorpusMember.objects.filter(corpus=trial.dataset.corpus_id, document=trial.document).exists():
        raise Http404("The corpus no longer holds this document.")
    return trial
