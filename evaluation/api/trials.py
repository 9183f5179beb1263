"""API routes to start a trial of a BioC service and to read its report."""

from typing import Any

from django.http import HttpResponse
from django.urls import path
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from challenges.api.base import Strict, user_of, valid
from evaluation.trials import control
from evaluation.trials.report import report_of
from evaluation.views.trials import text_of
from servers.access import open_entry


def _terms(help_text: str) -> serializers.ListField:
    return serializers.ListField(child=serializers.CharField(), help_text=help_text)


class NewTrialSerializer(Strict):
    document = serializers.CharField(max_length=200, help_text="Its id in a learning corpus.")
    category = serializers.CharField(max_length=50, default="", help_text="Left out: the server's only one.")
    corpus = serializers.CharField(max_length=50, default="", help_text="Left out: the first that has the document.")


class TrialSerializer(serializers.Serializer[Any]):
    id = serializers.IntegerField(help_text="That of its request.")
    server = serializers.CharField()
    corpus = serializers.CharField()
    document = serializers.CharField()
    category = serializers.CharField()
    outcome = serializers.CharField(help_text="Empty while the request is open.")
    failure = serializers.CharField()
    response_time = serializers.FloatField(allow_null=True)
    curated_terms = _terms("The gold's, in this category.")
    text_mined_terms = _terms("The server's, each once.")
    hits = _terms("Each is the text-mined term, -->, and the curated term.")
    missed = _terms("Curated terms that nothing hit.")
    spurious = _terms("Text-mined terms that are no hit.")
    recall = serializers.FloatField(allow_null=True)
    precision = serializers.FloatField(allow_null=True)
    warnings = _terms("Why a term may have missed.")


class Trials(APIView):
    @extend_schema(request=NewTrialSerializer, responses={201: TrialSerializer})
    def post(self, request: Request, slug: str, entry_id: int) -> Response:
        """Send a bioc service one document of a learning corpus. Read the report until it has an outcome."""
        entry, given = open_entry(user_of(request), slug, entry_id), valid(NewTrialSerializer, request)
        trial = control.start_trial(user_of(request), entry, given["document"], given["category"], given["corpus"])
        return Response(TrialSerializer(report_of(trial)).data, status=201)


class OneTrial(APIView):
    @extend_schema(responses=TrialSerializer)
    def get(self, request: Request, slug: str, request_id: int) -> Response:
        return Response(TrialSerializer(report_of(control.open_trial(user_of(request), slug, request_id))).data)


class TrialText(APIView):
    @extend_schema(responses={(200, "text/plain"): str})
    def get(self, request: Request, slug: str, request_id: int) -> HttpResponse:
        return text_of(control.open_trial(user_of(request), slug, request_id))


_ONE = "challenges/<slug:slug>/testing/<int:request_id>/"
urlpatterns = [
    path("challenges/<slug:slug>/servers/<int:entry_id>/testing/", Trials.as_view(), name="api-trials"),
    path(_ONE, OneTrial.as_view(), name="api-trial"),
    path(f"{_ONE}text/", TrialText.as_view(), name="api-trial-text"),
]
