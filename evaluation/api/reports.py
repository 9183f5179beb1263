"""API routes for error reports, for comparing two runs, and for what most runs get wrong."""

from collections.abc import Sequence
from datetime import datetime
from functools import cached_property
from typing import Any

import msgspec
from django.http import HttpResponse
from django.urls import path
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiParameter, extend_schema, inline_serializer
from rest_framework import serializers
from rest_framework.exceptions import ValidationError
from rest_framework.request import Request
from rest_framework.response import Response

from challenges.api.base import get_user
from common.tables import Column, Table
from documents.access import open_dataset
from evaluation.api.schema import PAGES, ResultsViewSet, build_fields, build_page_serializer, build_rows_serializer
from evaluation.reports import queries, rows
from evaluation.reports.access import open_as_organizer, open_report, reports_visible_to
from evaluation.reports.models import Report
from evaluation.reports.queries import DatasetReports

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
DOCUMENT_ID = OpenApiParameter("id", description="The document's id. Default: the one with most errors.")
AGAINST = OpenApiParameter("against", int, required=True, description="The id of another report on the same dataset.")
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


def _describe_report(report: Report) -> dict[str, Any]:
    dataset = report.dataset
    values = (report.pk, report.name, report.owner, dataset.slug, report.run_id, report.entry_id, dataset.gold_version)
    return dict(zip((column.key for column in REPORT_COLUMNS), (*values, report.made_at), strict=True))


def _select_columns(listed: Sequence[Column], found: Sequence[rows.Row]) -> list[dict[str, Any]]:
    return Table("", "", listed, found).records()


class ListingViewSet(ResultsViewSet):
    def respond(self, listing: rows.Listing, stem: str, heading: dict[str, Any] | None = None) -> HttpResponse:
        if queries.read_choice(self.request.query_params, "format"):
            return listing.file(stem)
        page = self.page(listing.items, heading)
        page.data["results"] = listing.table(page.data["results"]).records()
        return page


class Reports(ListingViewSet):
    @cached_property
    def report(self) -> Report:
        return open_report(get_user(self.request), self.kwargs["slug"], self.kwargs["report_id"])

    @extend_schema(parameters=PAGES, responses=build_page_serializer("Report", REPORT_COLUMNS))
    def of_dataset(self, request: Request, slug: str, corpus_slug: str) -> Response:
        """The reports on this dataset that you may read, the newest first. A team has none on blinded gold."""
        user = get_user(request)
        reports = reports_visible_to(user, open_dataset(user, slug, corpus_slug))
        return self.page([_describe_report(report) for report in reports])

    @extend_schema(
        responses=inline_serializer(
            "ReportSummary",
            build_fields([*REPORT_COLUMNS, *SUMMARY])
            | {
                name: serializers.ListField(child=serializers.DictField())
                for name in ("types", "classes", "confusions")
            },
        )
    )
    def summary(self, request: Request, slug: str, report_id: int) -> Response:
        """The figures of a run or a live server: overall, by type and by the gold's classes."""
        data = msgspec.to_builtins(summary := self.report.analysis.summary)
        if curve := summary.curve:
            data["curve"] |= {"points": [point._asdict() for point in curve.points], "best": curve.best._asdict()}
        return Response(_describe_report(self.report) | data)

    @describe_list("ReportTerm", rows.TERMS, *build_choice_parameters("verdict"), *FILTERS)
    def terms(self, request: Request, slug: str, report_id: int) -> HttpResponse:
        """The errors grouped by their text and class, the most frequent first, each with an example."""
        terms = queries.filter_terms(self.report.analysis, request.query_params)
        return self.respond(rows.list_terms(self.report, terms), self.report.stem)

    @describe_list("ReportError", rows.FINDINGS, *build_choice_parameters("verdict", "near"), *FILTERS)
    def errors(self, request: Request, slug: str, report_id: int) -> HttpResponse:
        """Every false positive and false negative, in context."""
        errors = queries.filter_errors(self.report.analysis, request.query_params)
        return self.respond(rows.list_errors(self.report, errors), self.report.stem)

    @describe_list("ReportDocument", rows.DOCUMENTS, *build_choice_parameters("order"))
    def documents(self, request: Request, slug: str, report_id: int) -> HttpResponse:
        """Every document's counts, by default those with most mismatches first."""
        ordered = queries.sort_documents(self.report.analysis, request.query_params)
        return self.respond(rows.list_documents(self.report, ordered), self.report.stem)

    @extend_schema(
        parameters=[DOCUMENT_ID],
        responses=inline_serializer(
            "ExaminedDocument",
            build_fields([*rows.DOCUMENTS, Column("sections", "Sections", list)])
            | {"findings": build_rows_serializer("Finding", rows.FINDINGS)},
        ),
    )
    def document(self, request: Request, slug: str, report_id: int) -> Response:
        """One document's text, with what the run got wrong and right."""
        analysis, counts = self.report.analysis, queries.find_document(self.report.analysis, request.query_params)
        text, position = rows.load_texts(self.report.dataset, [counts.id])[counts.id], analysis.positions[counts.id]
        findings = analysis.errors_in(position) + analysis.right_in(position)
        listed = [rows.build_finding_row(each, text, analysis.summary.kind) for each in findings]
        found = _select_columns(rows.FINDINGS, listed)
        sections = [section.text for section in text.sections]
        return Response(rows.build_document_row(counts, text) | {"sections": sections, "findings": found})

    @extend_schema(
        parameters=[AGAINST, OpenApiParameter("measure", description="Default: the task's.")],
        responses=inline_serializer(
            "ReportComparison",
            build_fields(PAIRED_TEST_COLUMNS)
            | {"classes": build_rows_serializer("ClassChange", rows.CHANGES_BY_CLASS)}
            | {"documents": build_rows_serializer("DocumentChange", rows.CHANGES_BY_DOCUMENT)},
        ),
    )
    def comparison(self, request: Request, slug: str, report_id: int) -> HttpResponse:
        """What this run gains and loses against another, and whether the difference is significant."""
        measure, compared = self.compare()
        test = compared.test
        values = (measure, test.difference, test.sd, *test.interval, test.p_value, compared.significant)
        figures = dict(zip((column.key for column in PAIRED_TEST_COLUMNS), (*values, compared.totals()), strict=True))
        return Response(figures | {"classes": compared.by_class(), "documents": compared.by_document()})

    def compare(self) -> tuple[str, queries.RunComparison]:
        query = self.request.query_params
        other = queries.find_other_report(get_user(self.request), self.report, query)
        if other is None:
            raise ValidationError({"against": ["Give the id of another report on the same dataset."]})
        return queries.compare_reports(self.report, other, query)

    @describe_list("ReportChange", rows.CHANGES, AGAINST, *build_choice_parameters("effect"), FILTERS[1])
    def changes(self, request: Request, slug: str, report_id: int) -> HttpResponse:
        """Each item on which two runs differ."""
        changes = queries.filter_changes(self.compare()[1], request.query_params)
        return self.respond(rows.list_changes(self.report, changes), self.report.stem)


def _open_reports(request: Request, slug: str, corpus_slug: str) -> tuple[DatasetReports, dict[str, Any]]:
    user = get_user(request)
    combined = DatasetReports(user, open_as_organizer(user, slug, corpus_slug), request.query_params)
    return combined, {"runs": len(combined.reports), "choice": combined.choice}


class Hardest(ListingViewSet):
    @describe_list("HardDocument", rows.HARD_DOCUMENTS, *build_choice_parameters("runs"), heading=RUNS)
    def documents(self, request: Request, slug: str, corpus_slug: str) -> HttpResponse:
        """The documents with most errors per run. For organizers. By default the final runs, or each team's latest."""
        combined, heading = _open_reports(request, slug, corpus_slug)
        return self.respond(combined.documents(), corpus_slug, heading)

    @describe_list("HardTerm", rows.HARD_TERMS, *build_choice_parameters("runs", "verdict"), heading=RUNS)
    def terms(self, request: Request, slug: str, corpus_slug: str) -> HttpResponse:
        """The terms with most errors per run. For organizers."""
        combined, heading = _open_reports(request, slug, corpus_slug)
        return self.respond(combined.terms(queries.read_choice(request.query_params, "verdict")), corpus_slug, heading)

    @extend_schema(
        parameters=[DOCUMENT_ID, *build_choice_parameters("runs")],
        responses=inline_serializer(
            "VotedDocument",
            build_fields([*RUNS, Column("document", "Document"), Column("sections", "Sections", list)])
            | {"items": build_rows_serializer("Vote", rows.VOTES)},
        ),
    )
    def document(self, request: Request, slug: str, corpus_slug: str) -> Response:
        """One document's gold and false positives, with how many runs get each wrong. For organizers."""
        combined, heading = _open_reports(request, slug, corpus_slug)
        text, _, votes = combined.document(request.query_params.get("id", ""))
        about = {"document": text.id, "sections": [section.text for section in text.sections]}
        return Response(heading | about | {"items": _select_columns(rows.VOTES, votes)})


_REPORT = "challenges/<slug:slug>/reports/<int:report_id>/"
_CORPUS = "challenges/<slug:slug>/corpora/<slug:corpus_slug>/"
urlpatterns = [
    path(f"{_CORPUS}reports/", Reports.as_view({"get": "of_dataset"}), name="api-reports"),
    path(_REPORT, Reports.as_view({"get": "summary"}), name="api-report"),
    path(f"{_REPORT}terms/", Reports.as_view({"get": "terms"}), name="api-report-terms"),
    path(f"{_REPORT}errors/", Reports.as_view({"get": "errors"}), name="api-report-errors"),
    path(f"{_REPORT}documents/", Reports.as_view({"get": "documents"}), name="api-report-documents"),
    path(f"{_REPORT}document/", Reports.as_view({"get": "document"}), name="api-report-document"),
    path(f"{_REPORT}comparison/", Reports.as_view({"get": "comparison"}), name="api-report-comparison"),
    path(f"{_REPORT}changes/", Reports.as_view({"get": "changes"}), name="api-report-changes"),
    path(f"{_CORPUS}hardest/documents/", Hardest.as_view({"get": "documents"}), name="api-hardest-documents"),
    path(f"{_CORPUS}hardest/terms/", Hardest.as_view({"get": "terms"}), name="api-hardest-terms"),
    path(f"{_CORPUS}hardest/document/", Hardest.as_view({"get": "document"}), name="api-hardest-document"),
]
