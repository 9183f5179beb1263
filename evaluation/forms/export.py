"""The form that chooses which rows to export as CSV, for both the page and the API."""

from collections.abc import Mapping
from itertools import chain
from typing import Any

from django import forms
from django.http import StreamingHttpResponse

from challenges.rate_limits import Rate, count_use
from common.downloads import stream_download
from common.tables import BOM
from evaluation.access import ResultsReader
from evaluation.forms.selection import SelectionForm
from evaluation.leaderboard.csv_exports import TABLES, stream_csv

EXPORTS = Rate("exports", 60, 3600)


class ExportForm(SelectionForm):
    table = forms.ChoiceField(
        choices=[(name, name.capitalize()) for name in TABLES],
        error_messages=dict.fromkeys(("required", "invalid_choice"), f"Give one of: {', '.join(TABLES)}."),
    )
    server = forms.ChoiceField()
    field_order = ("table", "server")

    def __init__(self, query: Mapping[str, Any], reader: ResultsReader) -> None:
        super().__init__(query, reader.phases(), providers=False)
        self._reader, self._entries = reader, reader.own_entries()
        self.fields["server"] = forms.ChoiceField(
            choices=[("", "All"), *self._entries.values_list("pk", "server__name")],
            required=False,
            error_messages={"invalid_choice": "Give the id of a server whose requests you may see."},
        )

    def file(self) -> StreamingHttpResponse:
        selection, user = self.selection(), self._reader.user
        table, server = self.cleaned_data["table"], self.cleaned_data["server"]
        assert user
        count_use(EXPORTS, user.pk)
        entries = self._entries.filter(pk=server) if server else self._entries
        pieces = stream_csv(table, entries, selection.scope, user)
        parts = [self._reader.challenge.slug, table, server and f"server-{server}", *selection.list_filename_parts()]
        return stream_download(chain([BOM], pieces), "-".join(filter(None, parts)) + ".csv")
