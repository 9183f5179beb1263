"""The base ViewSet, serializers and fields of the organizers' API routes."""

import math
from collections.abc import Callable
from datetime import datetime
from functools import cached_property
from typing import Any

from django.db import models
from django.db.models import QuerySet
from django.utils import timezone
from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers
from rest_framework.exceptions import PermissionDenied
from rest_framework.permissions import SAFE_METHODS

from challenges.access import challenges_organized_by, challenges_visible_to, is_organizer_of, open_challenge
from challenges.api.base import RangeMessagesSerializer, StrictSerializer, VisibleViewSet, get_user, read_body
from challenges.models import Challenge
from common.time_parser import read_instant


class ChallengeTimeField(serializers.DateTimeField):
    """A time. Without an offset it is in the challenge's zone, as in the challenge file."""

    def to_internal_value(self, value: object) -> datetime:
        zone = timezone.get_current_timezone()
        try:
            return read_instant(value, zone, closing=self.field_name == "ends_at")
        except ValueError as error:
            raise serializers.ValidationError(str(error)) from None


class FiniteFloatField(serializers.FloatField):
    def to_internal_value(self, data: Any) -> float:
        if not math.isfinite(number := super().to_internal_value(data)):
            self.fail("invalid")
        return number


@extend_schema_field(str)
class ChallengeSlugField(serializers.SlugRelatedField[Any]):
    """A field that names one of the challenge's own rows by its slug."""

    def __init__(self, rows: Callable[[Challenge], QuerySet[Any]], **options: Any) -> None:
        self._rows = rows
        super().__init__(slug_field="slug", **options)

    def get_queryset(self) -> QuerySet[Any]:
        return self._rows(self.context["view"].challenge)

    def to_internal_value(self, data: Any) -> Any:
        return super().to_internal_value(serializers.SlugField().run_validation(data))


class RowSerializer(StrictSerializer, RangeMessagesSerializer):
    """Uniqueness is left to the function that stores the row, which holds the lock."""

    serializer_field_mapping = {
        **serializers.ModelSerializer.serializer_field_mapping,
        models.DateTimeField: ChallengeTimeField,
        models.FloatField: FiniteFloatField,
    }

    def get_unique_together_validators(self) -> list[Any]:
        return []

    def get_uniqueness_extra_kwargs(self, names: Any, declared: Any, extra_kwargs: Any) -> tuple[Any, Any]:
        return extra_kwargs, {}


class ReasonSerializer(StrictSerializer):
    reason = serializers.CharField(max_length=500, allow_blank=True, default="")


class OrganizerViewSet(VisibleViewSet):
    """Routes within a challenge. Anybody but its organizers gets a 404, unless `teams_may_read` is set."""

    teams_may_read = False

    @cached_property
    def challenge(self) -> Challenge:
        user = get_user(self.request)
        challenges = challenges_visible_to(user) if self.teams_may_read else challenges_organized_by(user)
        challenge = open_challenge(challenges, self.kwargs["slug"])
        if self.request.method not in SAFE_METHODS and not is_organizer_of(user, challenge):
            raise PermissionDenied("Only an organizer can change this.")
        return challenge

    def read_reason(self) -> str:
        return str(read_body(ReasonSerializer, self.request)["reason"])

    def initial(self, *args: Any, **kwargs: Any) -> None:
        super().initial(*args, **kwargs)
        _ = self.challenge  # Check access before the body is read or validated.
