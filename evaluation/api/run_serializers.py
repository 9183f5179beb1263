"""Serializers for the requests and responses of the runs' API routes."""

from datetime import datetime
from typing import Any

from drf_spectacular.utils import inline_serializer
from rest_framework import serializers as s

from challenges.api.base import StrictSerializer
from common.long_jobs import State
from common.tables import Column
from evaluation.api.schema import build_fields, build_rows_serializer
from evaluation.runs.file_checks import MAX_LISTED
from evaluation.runs.models import Run
from evaluation.runs.ranking_table import PAIRS, build_imported_columns, build_ranking_columns
from evaluation.runs.uploads import RunPurpose

_Serializer = s.Serializer[Any]
_PURPOSES = [each.value for each in RunPurpose]
_ID: dict[str, Any] = {"min_value": 1, "max_value": 2**63 - 1, "required": False}


class RunFiles(StrictSerializer):
    files = s.ListField(child=s.FileField(max_length=255, allow_empty_file=True))
    name = s.CharField(max_length=120, required=False, allow_blank=True, help_text="Left out: the file's name.")
    format = s.CharField(max_length=24, required=False, allow_blank=True, help_text="Left out, it is recognised.")


class NewRun(RunFiles):
    team = s.IntegerField(**_ID, help_text="Needed if you are in several of the challenge's teams.")
    replaces = s.IntegerField(**_ID, help_text="A final run that is withdrawn if this one is accepted.")
    purpose = s.ChoiceField(_PURPOSES[:3], required=False, help_text="Refuse the run if it would count as another.")
    check_only = s.BooleanField(default=False, help_text="List faults and warnings, and store nothing.")


class ImportedRun(RunFiles):
    origin = s.CharField(max_length=120, help_text="Whose run it is, and from which challenge or paper.")


class WithdrawalReason(StrictSerializer):
    reason = s.CharField(max_length=500, allow_blank=True, default="", help_text="For the audit log.")


class RunFilter(_Serializer):
    task = s.SlugField(required=False)
    corpus = s.SlugField(required=False)
    team = s.IntegerField(**_ID)
    source = s.ChoiceField(Run.Source.values, required=False)  # type: ignore[assignment]
    final = s.BooleanField(required=False)


class RunScore(_Serializer):
    measure = s.CharField(help_text="The task's.")
    label = s.CharField()  # type: ignore[assignment]
    value = s.FloatField()
    places = s.IntegerField(allow_null=True, help_text="Set for a new score on a blinded gold, which is rounded.")
    sd = s.FloatField(allow_null=True, help_text="Over bootstrap samples of the documents. Null if it is rounded.")
    interval = s.ListField(child=s.FloatField(), allow_null=True, help_text="The middle 95 % of those samples.")
    measures = s.DictField(child=s.FloatField(allow_null=True), help_text="All; if rounded, only the task's.")
    gold_version = s.IntegerField()
    current = s.BooleanField(help_text="False from a change of gold or options until it is scored again.")
    scored_at = s.DateTimeField()


class RunPlace(_Serializer):
    official = s.BooleanField(help_text="If false, this is where the run would have ranked.")
    rank = s.IntegerField()
    among = s.IntegerField(help_text="Teams in the table.")
    within = s.ListField(child=s.IntegerField(), help_text="The best and worst rank within two deviations.")


class RunRead(_Serializer):
    format = s.CharField()
    documents = s.IntegerField(help_text="With a prediction.")
    predictions = s.IntegerField()
    types = s.DictField(child=s.IntegerField())
    warning_count = s.IntegerField()
    warnings = s.ListField(child=s.CharField(), help_text=f"The first {MAX_LISTED}.")


class ListedRun(_Serializer):
    id = s.IntegerField()
    name = s.CharField()
    task = s.CharField()
    corpus = s.CharField()
    purpose = s.ChoiceField(_PURPOSES)
    source = s.ChoiceField(Run.Source.values)  # type: ignore[assignment]
    team = s.CharField(allow_null=True)
    origin = s.CharField(allow_null=True)
    submitted_at = s.DateTimeField()
    marked = s.BooleanField(help_text="Its team chose it as the one that ranks.")
    withdrawn_at = s.DateTimeField(allow_null=True)
    state = s.ChoiceField(State.values[1:])
    attempts = s.IntegerField()
    stage = s.CharField()
    done = s.IntegerField()
    total = s.IntegerField()
    error = s.CharField(allow_null=True)
    score_hidden = s.BooleanField(help_text="Until the task's results are published.")
    score = RunScore(allow_null=True)
    place = RunPlace(allow_null=True)


class WholeRun(ListedRun):
    files = s.CharField(allow_null=True)
    read = RunRead(allow_null=True)
    figures = s.DictField(allow_null=True, help_text="As `metaserver score --json`. Null unless you may see the gold.")


class RunPage(_Serializer):
    count = s.IntegerField()
    next = s.CharField(allow_null=True)
    previous = s.CharField(allow_null=True)
    results = ListedRun(many=True)


class RunFaults(_Serializer):
    detail = s.CharField()
    fault_count = s.IntegerField()
    faults = build_rows_serializer("RunFault", [Column("place", "Place"), Column("message", "Message")])


class UploadTerms(_Serializer):
    purpose = s.ChoiceField(_PURPOSES[:3])
    refusal = s.CharField(allow_null=True, help_text="Why no run is taken now.")
    deadline = s.DateTimeField(allow_null=True)
    teams = build_rows_serializer(
        "UploadingTeam", [Column("id", "Id", int), Column("name", "Name"), Column("runs_left", "", int)]
    )
    max_bytes = s.IntegerField()
    formats = s.ListField(child=s.CharField())


_HEADING = [
    *(Column(name, name) for name in ("challenge", "task", "corpus", "measure")),
    *(Column(name, name, int) for name in ("gold_version", "samples", "seed")),
    Column("made_at", "Made", datetime),
    Column("published", "Published", bool),
    Column("outdated", "Outdated", bool, definition="The gold or the options have changed since it was made."),
    Column("updating", "Updating", bool, definition="A newer table is due."),
    Column("left_out", "Left out", int, definition="Final runs that are not scored yet, or could not be."),
]
_OTHER_MEASURES = [
    *(Column(name, name, float, definition="Not for ACT.") for name in ("precision", "recall", "f1")),
    *(Column(name, name, float, definition="For ACT.") for name in ("accuracy", "mcc", "auc_ipr")),
]
RANKING = inline_serializer(
    "Ranking",
    build_fields(_HEADING)
    | {
        "ranking": build_rows_serializer("RankedRun", build_ranking_columns("", _OTHER_MEASURES)),
        "pairs": build_rows_serializer("RankedPair", PAIRS),
        "imported": build_rows_serializer("ComparedRun", build_imported_columns("", _OTHER_MEASURES)),
    },
)
