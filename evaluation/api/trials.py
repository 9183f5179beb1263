"""API routes to start a trial of a BioC service and to read its report."""

from typing import Any

from django.http import HttpResponse
from django.urls import path
from drf_spectacular.utils import extend_schema
from rest_framework import serializers, viewsets
from rest_framework.request import Request
from rest_framework.response import Response

from challenges.api.base import StrictSerializer, StringsField, get_user, read_body
from evaluation.trials import build_trial_report, open_trial, start_trial
from evaluation.views.trials import respond_with_text
from servers.access import open_entry


class NewTrialSerializer(StrictSerializer):
    document = serializers.CharField(max_length=200, help_text="Its id in a learning corpus.")
    category = serializers.CharField(max_length=50, default="", help_text="Default: the server's only one.")
    corpus = serializers.CharField(max_length=50, default="", help_text="Default: the first that has the document.")


class TrialSerializer(serializers.Serializer[Any]):
    id = serializers.IntegerField(help_text="That of its request.")
    server = serializers.CharField()
    corpus = serializers.CharField()
    document = serializers.CharField()
    category = serializers.CharField()
    outcome = serializers.CharField(help_text="Empty while the request is open.")
    failure = serializers.CharField()
    response_time = serializers.FloatField(allow_null=True)
    curated_terms = StringsField(help_text="The gold's, in this category.")
    text_mined_terms = StringsField(help_text="The server's, each once.")
    hits = StringsField(help_text="Each is the text-mined term, -->, and the curated term.")
    missed = StringsField(help_text="Curated terms that nothing hit.")
    spurious = StringsField(help_text="Text-mined terms that are no hit.")
    recall = serializers.FloatField(allow_null=True)
    precision = serializers.FloatField(allow_null=True)
    warnings = StringsField(help_text="Why a term may have missed.")


class Trials(viewsets.ViewSet):
    @extend_schema(request=NewTrialSerializer, responses={201: TrialSerializer})
    def create(self, request: Request, slug: str, entry_id: int) -> Response:
        """Send a bioc service one document of a learning corpus. Read the report until it has an outcome."""
        entry, given = open_entry(get_user(request), slug, entry_id), read_body(NewTrialSerializer, request)
        trial = start_trial(get_user(request), entry, given["document"], given["category"], given["corpus"])
        return Response(TrialSerializer(build_trial_report(trial)).data, status=201)

    @extend_schema(responses=TrialSerializer)
    def retrieve(self, request: Request, slug: str, request_id: int) -> Response:
        trial = open_trial(get_user(request), slug, request_id)
        return Response(TrialSerializer(build_trial_report(trial)).data)

    @extend_schema(responses={(200, "text/plain"): str})
    def text(self, request: Request, slug: str, request_id: int) -> HttpResponse:
        return respond_with_text(open_trial(get_user(request), slug, request_id))


_TRIAL = "challenges/<slug:slug>/testing/<int:request_id>/"
urlpatterns = [
    path(
        "challenges/<slug:slug>/servers/<int:entry_id>/testing/", Trials.as_view({"post": "create"}), name="api-trials"
    ),
    path(_TRIAL, Trials.as_view({"get": "retrieve"}), name="api-trial"),
    path(f"{_TRIAL}text/", Trials.as_view({"get": "text"}), name="api-trial-text"),
]
