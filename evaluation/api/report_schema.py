"""The parameters and columns that describe reports of a run's mistakes in the OpenAPI schema."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import serializers

from common.tables import Column
from evaluation.api.schema import PAGES, build_page_serializer
from evaluation.reports import queries

REPORT_COLUMNS = [
    Column("id", "Id", int),
    Column("name", "Name"),
    Column("owner", "Owner"),
    Column("corpus", "Corpus"),
    Column("run", "Run", int, definition="Null for a live server."),
    Column("server", "Server", int, definition="Null for a run."),
    Column("gold_version", "Gold version", int),
    Column("made_at", "Made", datetime),
]
SUMMARY = [
    Column("kind", "Kind"),
    Column("options", "Options", dict),
    *(Column(name, name, int) for name in ("documents", "unanswered", "right_predictions")),
    Column("micro", "Micro", dict, definition="For ACT, with all its measures."),
    Column("macro", "Macro over documents", dict, definition="The mean over documents. Null for ACT."),
    Column("type_macro", "Macro over types", dict, definition="The plain mean over types. Null for ACT."),
    Column("type_weighted", "Weighted over types", dict, definition="The mean over types by gold count. Null for ACT."),
    Column("near_misses", "Near misses", dict, definition="Pairs of a false negative and a false positive, by fault."),
    Column("curve", "Curve", dict, definition="`points` and `best`, each with `cut`, `recall` and `precision`."),
]
PAIRED_TEST_COLUMNS = [
    Column("measure", "Measure"),
    Column("difference", "Difference", float, definition="This run's value less the other's."),
    Column("sd", "SD", float),
    Column("low", "Low", float, definition="Of the 95 % interval."),
    Column("high", "High", float),
    Column("p_value", "p", float, definition="Two-sided, by paired bootstrap."),
    Column("significant", "Significant", bool, definition="Whether p is below 0.05."),
    Column("totals", "Totals", dict),
]
RUNS = [Column("runs", "Runs", int), Column("choice", "Which runs")]
ID = OpenApiParameter("id", description="The document's id. Left out, the one with most errors.")
AGAINST = OpenApiParameter("against", int, required=True, description="The id of another report on the same set.")
FILTERS = [
    OpenApiParameter("type", description="A type, as it is scored."),
    OpenApiParameter("class", description="A class of the gold."),
    OpenApiParameter("text", description="Exactly this text."),
    OpenApiParameter("search", description="A part of the text, in any letter case."),
]


def build_choice_parameters(*names: str) -> list[OpenApiParameter]:
    return [OpenApiParameter(name, enum=list(queries.CHOICES[name])) for name in names]


def describe_list(name: str, listed: Sequence[Column], *parameters: Any, heading: Sequence[Column] = ()) -> Any:
    return extend_schema(
        parameters=[*parameters, *build_choice_parameters("format"), *PAGES],
        responses={
            (200, "application/json"): build_page_serializer(name, listed, heading),
            (200, "text/csv"): OpenApiTypes.BINARY,
        },
    )


def build_dict_list_field() -> Any:
    return serializers.ListField(child=serializers.DictField())
