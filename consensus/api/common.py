"""The serializers that the routes of annotation queries and of silver corpora share."""

from typing import Any

from rest_framework import serializers

from challenges.api.base import (
    StrictSerializer,
    StringsField,
)
from consensus.downloads import FORMATS
from consensus.limits import MAX_SERVERS
from textmining.consensus.merge import (
    BOUNDARIES,
    METHODS,
    OVERLAP,
    UNION,
    VOTES,
    VotingRule,
)
from textmining.files.format import DEFAULT_FORMAT

MAX_TYPES = 400
_Serializer = serializers.Serializer[Any]


class RuleSerializer(StrictSerializer):
    method = serializers.ChoiceField(list(METHODS), default=VOTES)
    min_votes = serializers.IntegerField(
        min_value=1, max_value=MAX_SERVERS, default=None, allow_null=True, help_text="Default: a majority."
    )
    boundaries = serializers.ChoiceField(list(BOUNDARIES), default=OVERLAP)

    def validate(self, values: dict[str, Any]) -> dict[str, Any]:
        if values["method"] == UNION and values["min_votes"]:
            raise serializers.ValidationError({"min_votes": "A union keeps every mention."})
        return values | {"rule": VotingRule(values["method"], values["min_votes"], values["boundaries"])}


class ChoiceSerializer(StrictSerializer):
    servers = serializers.ListField(
        child=serializers.IntegerField(), min_length=1, max_length=MAX_SERVERS, help_text="Ids from /annotate/servers/."
    )
    types = StringsField(default=list, max_length=MAX_TYPES, help_text="Default: all that they declare.")


class FileSerializer(StrictSerializer):
    to = serializers.ChoiceField(FORMATS, default=DEFAULT_FORMAT)


class ScoresSerializer(_Serializer):
    tp = serializers.IntegerField()
    fp = serializers.IntegerField()
    fn = serializers.IntegerField()
    precision = serializers.FloatField()
    recall = serializers.FloatField()
    f1 = serializers.FloatField()


class ScoreRowSerializer(_Serializer):
    name = serializers.CharField(help_text="Of a server, or of a method of consensus.")
    is_consensus = serializers.BooleanField()
    scores = ScoresSerializer()
    by_type = serializers.DictField(child=ScoresSerializer(allow_null=True))
    seconds = serializers.FloatField(allow_null=True)
