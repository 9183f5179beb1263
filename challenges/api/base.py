"""Base classes of the REST API, which limit rows to those that a user may see and refuse unknown fields."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, cast

from django.core.validators import MaxValueValidator, MinValueValidator
from django.db.models import Model, QuerySet
from rest_framework import generics, serializers, viewsets
from rest_framework.exceptions import APIException
from rest_framework.request import Request
from rest_framework.response import Response

from challenges.audit import Actor, api_actor
from challenges.models import User

if TYPE_CHECKING:
    _View = generics.GenericAPIView[Any]
else:
    _View = object

# The usual HTTP methods of a ViewSet's routes, for its `as_view`. Routers would give the routes other names.
LIST_AND_CREATE: dict[str, Any] = {"get": "list", "post": "create"}
SHOW_AND_DELETE: dict[str, Any] = {"get": "retrieve", "delete": "destroy"}
DETAIL: dict[str, Any] = {"get": "retrieve", "patch": "partial_update", "delete": "destroy"}


def get_user(request: Request) -> User:
    """Return the logged-in user. Every route requires one unless it opts out."""
    return cast(User, request.user)


def get_actor(request: Request) -> Actor:
    return api_actor(get_user(request), request.query_params)


def validate(serializer: type[serializers.BaseSerializer[Any]], data: Any, **options: Any) -> dict[str, Any]:
    """Return the values that the serializer reads from a request's body or query, or raise its errors."""
    given = serializer(data=data, **options)
    given.is_valid(raise_exception=True)
    return cast(dict[str, Any], given.validated_data)


def read_body(serializer: type[serializers.BaseSerializer[Any]], request: Request, **options: Any) -> dict[str, Any]:
    return validate(serializer, request.data, **options)


class StringsField(serializers.ListField):
    child = serializers.CharField()


class StrictSerializer(serializers.Serializer[Any]):
    """A misspelt field is an error, not a setting that silently stays as it was."""

    def to_internal_value(self, data: Any) -> Any:
        if isinstance(data, Mapping) and (unknown := set(data) - set(self.fields) - {"csrfmiddlewaretoken"}):
            raise serializers.ValidationError({ascii(name)[1:-1]: ["There is no such field."] for name in unknown})
        return super().to_internal_value(data)


# DRF replaces a model's range validators with its own, whose messages give bare numbers. This keeps the model's.
class RangeMessagesSerializer(serializers.ModelSerializer[Any]):
    def build_standard_field(self, field_name: str, model_field: Any) -> Any:
        field, options = super().build_standard_field(field_name, model_field)
        ranges = [each for each in model_field.validators if isinstance(each, MinValueValidator | MaxValueValidator)]
        messages = {each.code: each.message for each in ranges if "message" in vars(each)}
        return field, {**options, "error_messages": messages}


# A mixin for a view whose rows depend on the user. A docstring here would appear in the API's schema.
class VisibleRowsMixin(_View):
    def visible(self, user: User) -> QuerySet[Any]:
        raise NotImplementedError

    def get_queryset(self) -> QuerySet[Any]:
        if getattr(self, "swagger_fake_view", False):
            model = self.queryset.model if self.queryset is not None else self.serializer_class.Meta.model  # type: ignore[union-attr]
            return cast(QuerySet[Any], model.objects.none())
        return self.visible(get_user(self.request))


class VisibleViewSet(VisibleRowsMixin, viewsets.ModelViewSet[Any]):
    """A ViewSet of the rows that the user may see. It offers only the actions that its routes name."""

    def filter_queryset(self, queryset: Any) -> Any:
        return super().filter_queryset(queryset) if self.action == "list" else queryset

    @property
    def by(self) -> Actor:
        return get_actor(self.request)

    def respond_with(self, row: Model, status: int = 200) -> Response:
        return Response(self.get_serializer(row).data, status=status)


class FileViewSet(viewsets.ViewSet):
    def perform_content_negotiation(self, request: Request, force: bool = False) -> Any:
        """Always answer in JSON, because here `format` names a file that the view writes itself."""
        return super().perform_content_negotiation(request, force=True)


class TooLarge(APIException):
    status_code = 413
