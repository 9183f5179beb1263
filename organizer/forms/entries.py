"""The form with which an organizer enters or edits a server for a team."""

from typing import Any

from django import forms

from challenges.models import Team
from organizer import entries
from servers.forms import ServerForm
from servers.models import Entry

_KEEP_HINT = "Left empty, the team's own stays."


class EntryForm(ServerForm):
    """The team's server form, for an organizer. The team's private values can be replaced, but are never shown."""

    api_key = forms.CharField(label="API key", max_length=128, required=False)
    secret = forms.CharField(max_length=128, required=False)

    def __init__(self, data: Any, entry: Entry | None) -> None:
        super().__init__(data, entry.server.team if entry else Team(pk=0), entry.server if entry else None)
        self.initial["custom_parameters"] = ""
        self.fields[
            "custom_parameters"
        ].help_text = f"A JSON object sent with every call. {_KEEP_HINT if entry else ''}"
        for key in entries.KEYS:
            self.fields[key].help_text = _KEEP_HINT if entry else "Left empty, one is generated."
        if entry is None:
            self.fields["team"] = forms.CharField(max_length=120, help_text="One of this challenge's, or a new one.")

    def clean(self) -> dict[str, Any]:
        left_empty = [name for name in (*entries.KEYS, "custom_parameters") if not self.data.get(name, "").strip()]
        return {name: value for name, value in super().clean().items() if name not in left_empty}

    def groups(self) -> Any:
        team = [("Team", [self["team"]])] if "team" in self.fields else []
        return [*team, *super().groups(), ("Keys", [self[key] for key in entries.KEYS])]
