"""Validates, saves and deletes a challenge's tasks, and warns of settings that look like mistakes."""

from collections.abc import Mapping
from itertools import combinations
from typing import Any

import msgspec
from django.core.exceptions import ValidationError
from django.db import transaction
from django.utils import timezone

from challenges.audit import Actor
from challenges.extra_measures import ExtraMeasure
from challenges.models import Task
from documents import blinding
from documents.access import refuse_competitor
from documents.gold import LABELS, collect_relation_types, count_classes
from documents.models import AnnotationSet, CorpusImport, Dataset
from evaluation.published_results import guard_published_results
from evaluation.runs.standings import mark_ranking_outdated
from organizer import audited_changes
from textmining.files.syntax import require_storable
from textmining.model import FormatError
from textmining.scoring.options import OptionError
from textmining.tasks import KINDS, parse_options
from textmining.tasks.base import Layer
from textmining.tasks.given import can_give_all_mentions

SETTINGS = (
    *("name", "description", "kind", "options", "measure", "extra_measures", "given"),
    *("starts_at", "test_starts_at", "ends_at", "run_limit", "ranked_run", "feedback_limit", "allow_new_scores"),
)
# Each switch, and what the audit log says when it goes on and off.
SWITCHES = {"published": ("published", "unpublished"), "results_published": ("published results of", "hid results of")}
MAX_EXTRA_MEASURES = 8
_DATES = {"starts_at": "the task's start", "test_starts_at": "the release of the test texts", "ends_at": "the deadline"}


@transaction.atomic
def save_task(task: Task, values: Mapping[str, Any], by: Actor) -> bool:
    audited_changes.lock(task.challenge)
    refuse_competitor(by.user, task.datasets.all() if task.pk else ())
    audited_changes.check_slug(task, values, task.challenge.tasks.all(), "task")
    merged = {name: getattr(task, name) for name in (*SETTINGS, *SWITCHES)} | dict(values)
    settings = {name: value for name, value in values.items() if name not in SWITCHES}
    _check_kind(task, merged["kind"], merged["measure"])
    checked = {
        "options": _clean_options(merged["kind"], merged["options"]),
        "given": _clean_given(merged["kind"], merged["given"]),
        "extra_measures": _clean_extra_measures(merged),
    }
    _check_dates(merged)
    if merged["results_published"] and not merged["published"]:
        raise ValidationError({"results_published": "The results can be public only while the task is published."})
    settings |= {name: value for name, value in checked.items() if name in settings}
    if task.pk and merged["ranked_run"] != task.ranked_run:
        for dataset in task.datasets.all():
            mark_ranking_outdated(dataset)
    with guard_published_results(task.challenge, by):
        changed = audited_changes.save(task.challenge, task, settings, by, "task")
    for name, (on, off) in SWITCHES.items():
        if name in values:
            action = on if values[name] else off
            changed |= audited_changes.set_flag(task.challenge, task, name, values[name], by, action, "task")
    return changed


def _check_kind(task: Task, kind: str, measure: str) -> None:
    if kind not in KINDS:
        raise ValidationError({"kind": f"{kind!r} is not one of: {', '.join(KINDS)}."})
    if task.pk and kind != task.kind and task.datasets.filter(runs__isnull=False).exists():
        raise ValidationError({"kind": "Runs have been submitted to this task, so its kind cannot change."})
    if measure and measure not in (known := KINDS[kind].measure_names):
        raise ValidationError({"measure": f"{measure!r} is not a measure of {kind}. Use one of: {', '.join(known)}."})


def _clean_options(kind: str, given: object) -> dict[str, Any]:
    """Return the options in one spelling and without the defaults, so that the same options compare equal."""
    if not isinstance(given, dict):
        raise ValidationError({"options": "Give each option with its value, such as overlap = true."})
    named = {str(name).lower().replace("-", "_"): value for name, value in given.items()}
    named |= {name: named[name].lower() for name in ("compat", "by", "unanswered") if isinstance(named.get(name), str)}
    try:
        require_storable(named)
        return dict(msgspec.json.decode(msgspec.json.encode(parse_options(kind, named).as_dict())))
    except (OptionError, FormatError) as error:
        raise ValidationError({"options": str(error)}) from None
    except TypeError:
        raise ValidationError({"options": "The option types takes a list of names."}) from None


def _clean_given(kind: str, given: object) -> list[str]:
    if not isinstance(given, list) or any(str(name).lower() != Layer.MENTIONS for name in given):
        raise ValidationError({"given": 'Only the mentions can be given. Write ["mentions"], or [].'})
    if given and not can_give_all_mentions(KINDS[kind]):
        raise ValidationError({"given": f"The mentions would give away what a task of {kind} scores."})
    return [Layer.MENTIONS.value] if given else []


def _clean_extra_measures(task: Mapping[str, Any]) -> list[dict[str, Any]]:
    """Fill in the task's own measure and options where one leaves them out."""
    listed, kind = task["extra_measures"], task["kind"]
    checked: dict[str, ExtraMeasure] = {}
    try:
        if not isinstance(listed, list) or len(listed) > MAX_EXTRA_MEASURES:
            raise ValidationError(f"Give a list of {MAX_EXTRA_MEASURES} at most.")
        for each in listed:
            name = each.get("name") if isinstance(each, dict) and each.keys() <= set(ExtraMeasure._fields) else None
            if not isinstance(name, str) or not 0 < len(name.strip()) <= 40 or not name.isprintable() or ":" in name:
                raise ValidationError("Each takes a name (1 to 40 characters, no colon), a measure and options.")
            measure = str(each.get("measure") or task["measure"] or KINDS[kind].measures[0].name).lower()
            _check_kind(Task(), kind, measure)
            extra = ExtraMeasure(name.strip(), measure, _clean_options(kind, each.get("options", task["options"])))
            if checked.setdefault(extra.key, extra) is not extra:
                raise ValidationError(f"The name {extra.name} is too like an earlier one.")
    except ValidationError as error:
        raise ValidationError({"extra_measures": error.messages}) from None
    return [each._asdict() for each in checked.values()]


def _check_dates(values: Mapping[str, Any]) -> None:
    for earlier, later in combinations([name for name in _DATES if values[name]], 2):
        if values[later] < values[earlier] or (later == "ends_at" and values[later] == values[earlier]):
            raise ValidationError({later: f"{_DATES[later].capitalize()} must come after {_DATES[earlier]}."})


@transaction.atomic
def delete_task(task: Task, by: Actor) -> None:
    audited_changes.lock(task.challenge)
    if task.datasets.exists() or task.imports.filter(state__in=CorpusImport.UNFINISHED).exists():
        raise ValidationError("This task has datasets. Delete them first.")
    if task.challenge.tasks.count() == 1:
        raise ValidationError("A challenge keeps at least one task.")
    audited_changes.delete(task.challenge, task, by, "task")


def _can_score(kind: str, gold: AnnotationSet) -> bool:
    if KINDS[kind].layer == Layer.RELATIONS:
        return bool(collect_relation_types(gold))
    classes = count_classes(gold).keys()
    return LABELS in classes if KINDS[kind].layer == Layer.LABELS else bool(classes - {LABELS})


def find_warnings(task: Task) -> list[str]:
    """Return warnings about settings of the task that the organizer may not have meant."""
    warnings, now = [], timezone.now()
    current = Dataset.objects.filter(task__challenge=task.challenge, replaced_by=None)
    datasets = current.select_related("task", "corpus", "gold").order_by("slug")
    for dataset in datasets.filter(task=task):
        if withheld := blinding.explain_withheld_gold(dataset, for_organizers=True):
            warnings.append(withheld)
        sent_with = Dataset.objects.filter(windows__datasets=dataset).distinct()
        if withheld := blinding.explain_withheld_mentions(dataset, sent_with):
            warnings.append(withheld)
        if dataset.is_for_feedback and (refusal := blinding.explain_no_feedback(dataset)):
            warnings.append(f"{dataset.slug}: {refusal}")
        if not task.published:
            continue
        if dataset.gold and not _can_score(task.kind, dataset.gold):
            warnings.append(f"The gold of {dataset.slug} has nothing that a task of {task.kind} scores.")
        if dataset.blinded and not dataset.is_for_feedback:
            if task.test_starts_at is None:
                warnings.append(f"Teams cannot download the texts of {dataset.slug}: the task has no date for that.")
            continue
        revealed = blinding.find_revealed(dataset)
        warnings += [
            f"{dataset.slug} gives the teams texts that are also in {other.slug}, whose own are still secret."
            for other in datasets.filter(blinded=True)
            if other not in revealed
            and not other.is_for_feedback
            and not other.has_released_texts(now)
            and blinding.find_shared_document(dataset.corpus, other.corpus)
        ]
    return warnings
