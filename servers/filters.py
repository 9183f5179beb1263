import django_filters as filters
from django import forms

from servers.models import Entry


class IdFilter(filters.NumberFilter):
    field_class = forms.IntegerField


class ServerFilter(filters.FilterSet):
    team = IdFilter("server__team__id")
    name = filters.CharFilter("server__name", "iexact")
    approved = filters.BooleanFilter("approved_at", "isnull", exclude=True)

    class Meta:
        model = Entry
        fields = ("state",)
