"""Saves error reports, and finds those that a user may read."""

from typing import Any

from django.core.exceptions import PermissionDenied
from django.db.models import Q, QuerySet
from django.shortcuts import get_object_or_404

from challenges.access import open_organized_challenge
from challenges.models import User
from challenges.terms import require_accepted
from documents.access import may_see_gold, open_dataset
from documents.models import Dataset
from evaluation.reports.models import PARTS, Report
from evaluation.runs.access import RunPermissions, runs_visible_to
from evaluation.scoring_setup import hash_scoring_setup
from servers.access import entries_visible_to
from textmining.analysis.packed_report import PackedReport


def reports_visible_to(user: User, dataset: Dataset) -> QuerySet[Report]:
    """Leave out reports on a replaced gold, which may have been published by mistake."""
    if not may_see_gold(user, dataset):
        return Report.objects.none()
    permissions = RunPermissions(user)
    runs = [run.pk for run in runs_visible_to(user).filter(dataset=dataset) if permissions.may_see_details(run)]
    own = Q(run__in=runs) | Q(entry__in=entries_visible_to(user))
    reports = dataset.reports.filter(own, basis=hash_scoring_setup(dataset))
    return reports.defer(*PARTS).select_related("run__team", "entry__server__team", "phase").order_by("-pk")


def open_report(user: User, slug: str, report_id: int) -> Report:
    dataset = get_object_or_404(Dataset, task__challenge__slug=slug, reports=report_id)
    dataset = open_dataset(user, slug, dataset.slug)
    require_accepted(user, dataset.task.challenge)
    return get_object_or_404(reports_visible_to(user, dataset), pk=report_id)


def open_as_organizer(user: User, slug: str, dataset_slug: str) -> Dataset:
    open_organized_challenge(user, slug)
    if not may_see_gold(user, dataset := open_dataset(user, slug, dataset_slug)):
        raise PermissionDenied("A team of yours competes on this gold, so it is hidden from you.")
    return dataset


def store_report(packed: PackedReport, dataset: Dataset, **owner: Any) -> None:
    """Save the report of a `run`, or of an `entry` and `phase`. It replaces any earlier one, and keeps its id.

    `dataset` must be the very object that was used for scoring.
    """
    values = packed._asdict() | {"basis": hash_scoring_setup(dataset)}
    Report.objects.defer(*PARTS).update_or_create(values, dataset=dataset, **owner)
