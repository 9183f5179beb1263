"""The API routes that start, show, download and delete annotation queries."""

from typing import Any

from django.db.models import QuerySet
from django.http import HttpResponse
from django.urls import path, reverse
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework import serializers, viewsets
from rest_framework.request import Request
from rest_framework.response import Response

from challenges.api.base import (
    LIST_AND_CREATE,
    SHOW_AND_DELETE,
    StringsField,
    VisibleViewSet,
    get_user,
    read_body,
    validate,
)
from challenges.models import User
from consensus import texts
from consensus.access import (
    has_open_gold,
    list_open_datasets,
    queries_visible_to,
)
from consensus.answers import STATES, QueryResult, ServerAnswer
from consensus.api.common import (
    ChoiceSerializer,
    FileSerializer,
    RuleSerializer,
    ScoreRowSerializer,
)
from consensus.available_servers import list_available_servers
from consensus.downloads import download_query
from consensus.identifier_links import build_link
from consensus.limits import MAX_CHARACTERS, MAX_DOCUMENTS
from consensus.models import AnnotationQuery
from consensus.queries import discard, start_query
from textmining.consensus.merge import (
    MergedMention,
    VotingRule,
    type_key,
)
from textmining.identifiers import split_identifiers
from textmining.model import Document

_Serializer = serializers.Serializer[Any]


class OfferSerializer(_Serializer):
    id = serializers.IntegerField()
    name = serializers.CharField()
    team = serializers.CharField()
    protocol = serializers.CharField(source="version.protocol")
    types = StringsField(source="version.mapped_types")
    votes = serializers.BooleanField(help_text="Whether it declares an entity type.")
    obstacle = serializers.CharField(help_text="Why it cannot be asked now; empty if it can.")


class OpenCorpusSerializer(_Serializer):
    name = serializers.CharField()
    size = serializers.IntegerField()
    has_gold = serializers.BooleanField()


class NewInquirySerializer(ChoiceSerializer):
    text = serializers.CharField(
        required=False, trim_whitespace=False, help_text=f"{MAX_CHARACTERS:,} characters at most."
    )
    corpus = serializers.CharField(required=False, help_text="A name from /annotate/corpora/.")
    documents = StringsField(default=list, max_length=MAX_DOCUMENTS, help_text="Ids in `corpus`.")
    pmids = StringsField(required=False, min_length=1, max_length=MAX_DOCUMENTS)

    def validate(self, values: dict[str, Any]) -> dict[str, Any]:
        if len({"text", "corpus", "pmids"} & set(values)) != 1 or (values["documents"] and "corpus" not in values):
            raise serializers.ValidationError("Give one of: text; corpus, with its documents; pmids.")
        return values


class AnswerSerializer(_Serializer):
    id = serializers.IntegerField(source="version.server_id")
    name = serializers.CharField()
    protocol = serializers.CharField(source="version.protocol")
    types = StringsField()
    votes_on = StringsField(
        help_text="The types on which it votes, once it has answered. Types without offsets are left out."
    )
    state = serializers.ChoiceField(STATES)
    reason = serializers.CharField()
    seconds = serializers.FloatField(allow_null=True, help_text="The response time, or the wait so far.")
    found = serializers.IntegerField()
    left_out = serializers.IntegerField(help_text="Mentions that miss the text, or are of no declared type.")


class FoundSerializer(_Serializer):
    section = serializers.IntegerField()
    spans = serializers.ListField(
        child=serializers.ListField(child=serializers.IntegerField()),
        help_text="Code points within the section, end exclusive. A concept has none.",
    )
    text = serializers.CharField()
    type = serializers.CharField()
    identifiers = StringsField()


class MergedSerializer(FoundSerializer):
    links = serializers.DictField(child=serializers.URLField(), help_text="By identifier.")
    other_identifiers = StringsField()
    sources = StringsField()
    inexact = StringsField(help_text="The sources that drew other boundaries.")
    voters = serializers.IntegerField()
    agreement = serializers.FloatField()


class TextSectionSerializer(_Serializer):
    kind = serializers.CharField()
    text = serializers.CharField()


class AnnotatedDocumentSerializer(_Serializer):
    id = serializers.CharField()
    sections = TextSectionSerializer(many=True)
    consensus = MergedSerializer(many=True)
    outvoted = MergedSerializer(many=True)
    answers = serializers.DictField(child=FoundSerializer(many=True), help_text="By server.")
    labels = serializers.DictField(child=StringsField(), help_text="By server.")


class InquirySerializer(serializers.ModelSerializer[AnnotationQuery]):
    types = StringsField()
    notes = StringsField()

    class Meta:
        model = AnnotationQuery
        fields = ("id", "created_at", "expires_at", "types", "notes")


class FindingsSerializer(_Serializer):
    id = serializers.IntegerField(source="query.pk")
    expires_at = serializers.DateTimeField(source="query.expires_at")
    notes = StringsField(source="query.notes")
    finished = serializers.BooleanField()
    rule = serializers.CharField()
    servers = AnswerSerializer(many=True)
    weights = serializers.DictField(
        child=serializers.DictField(child=serializers.FloatField(allow_null=True)),
        help_text="By server and type. Null is unmeasured, and counts as a half.",
    )
    documents = AnnotatedDocumentSerializer(many=True)
    scores = ScoreRowSerializer(many=True, help_text="Empty without open gold.")


class InquiryFileSerializer(RuleSerializer, FileSerializer):
    server = serializers.CharField(default="", help_text="A server's name, for its answer in place of the consensus.")


def _serialize_mention(merged: MergedMention) -> dict[str, Any]:
    links = (build_link(identifier, merged.type) for identifier in split_identifiers(merged.identifiers))
    return merged._asdict() | {"links": {link.identifier: link.url for link in links if link.url}}


def _serialize_document(document: Document, merged: list[MergedMention], answers: list[ServerAnswer]) -> dict[str, Any]:
    id = document.id
    return {
        "id": id,
        "sections": document.sections,
        "consensus": [_serialize_mention(each) for each in merged if each.kept],
        "outvoted": [_serialize_mention(each) for each in merged if not each.kept],
        "answers": {each.name: each.mentions[id] + each.concepts[id] for each in answers if id in each.mentions},
        "labels": {each.name: [label.name for label in each.labels[id]] for each in answers if each.labels.get(id)},
    }


def _serialize_result(result: QueryResult) -> Any:
    values = {
        "query": result.query,
        "finished": not result.is_open,
        "rule": result.rule,
        "servers": result.answers,
        "weights": {
            system.name: {name: system.weights.get(type_key(name)) for name in system.types or ()}
            for system in result.systems
        },
        "documents": [_serialize_document(each, result.merged[each.id], result.answers) for each in result.documents],
        "scores": result.scores,
    }
    return FindingsSerializer(values).data


class Offers(viewsets.ViewSet):
    @extend_schema(responses=OfferSerializer(many=True))
    def servers(self, request: Request) -> Response:
        """The servers whose teams have opted in."""
        return Response(OfferSerializer(list_available_servers(), many=True).data)

    @extend_schema(responses=OpenCorpusSerializer(many=True))
    def datasets(self, request: Request) -> Response:
        """The corpora that you may send documents from."""
        user = get_user(request)
        rows = [
            {"name": each.full_name, "size": each.corpus.size, "has_gold": has_open_gold(user, each)}
            for each in list_open_datasets(user)
        ]
        return Response(OpenCorpusSerializer(rows, many=True).data)


class QueryViewSet(VisibleViewSet):
    """Your annotation queries: texts that you have sent to several servers."""

    serializer_class, lookup_url_kwarg = InquirySerializer, "inquiry_id"

    def visible(self, user: User) -> QuerySet[AnnotationQuery]:
        return queries_visible_to(user).order_by("-pk")

    @extend_schema(request=NewInquirySerializer, responses={201: FindingsSerializer})
    def create(self, request: Request, *args: Any, **kwargs: Any) -> Response:
        """Send texts to servers, which third parties run. Poll the result until it is `finished`."""
        user, given = get_user(request), read_body(NewInquirySerializer, request)

        def read() -> texts.InputTexts:
            if "corpus" in given:
                return texts.read_from_dataset(user, given["corpus"], given["documents"])
            if "text" in given:
                return texts.read_pasted(user, given["text"])
            return texts.read_from_pubmed(user, "\n".join(given["pmids"]))

        query = start_query(user, read, given["servers"], given["types"])
        headers = {"Location": reverse("api-inquiry", args=[query.pk])}
        return Response(_serialize_result(QueryResult(query, user, VotingRule())), status=201, headers=headers)

    @extend_schema(parameters=[RuleSerializer], responses=FindingsSerializer)
    def retrieve(self, request: Request, *args: Any, **kwargs: Any) -> Response:
        """Each server's answer so far, and their consensus. Choosing another rule sends no new request."""
        query, rule = self.get_object(), validate(RuleSerializer, request.query_params)["rule"]
        return Response(_serialize_result(QueryResult(query, get_user(request), rule)))

    def perform_destroy(self, instance: AnnotationQuery) -> None:
        discard(instance)

    @extend_schema(parameters=[InquiryFileSerializer], responses={(200, "*/*"): OpenApiTypes.BINARY})
    def download(self, request: Request, inquiry_id: int) -> HttpResponse:
        query, given = self.get_object(), validate(InquiryFileSerializer, request.query_params)
        return download_query(QueryResult(query, get_user(request), given["rule"]), given["to"], given["server"])


urlpatterns = [
    path("annotate/", QueryViewSet.as_view(LIST_AND_CREATE), name="api-inquiries"),
    path("annotate/servers/", Offers.as_view({"get": "servers"}), name="api-annotate-servers"),
    path("annotate/corpora/", Offers.as_view({"get": "datasets"}), name="api-annotate-corpora"),
    path("annotate/<int:inquiry_id>/", QueryViewSet.as_view(SHOW_AND_DELETE), name="api-inquiry"),
    path("annotate/<int:inquiry_id>/download/", QueryViewSet.as_view({"get": "download"}), name="api-inquiry-download"),
]
