"""The filters of the API's list of servers."""

import django_filters as filters
from django import forms

from common.names import filter_by_name
from servers.models import Entry


class IdFilter(filters.NumberFilter):
    field_class = forms.IntegerField


class ServerFilter(filters.FilterSet):
    team = IdFilter("server__team__id")
    name = filters.CharFilter("server__name", method=filter_by_name)
    approved = filters.BooleanFilter("approved_at", "isnull", exclude=True)

    class Meta:
        model = Entry
        fields = ("state",)
