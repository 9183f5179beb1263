"""The form in which a team registers or edits a server."""

import json
from collections.abc import Iterator
from typing import Any

from django import forms
from django.utils.text import capfirst

from challenges.models import Team
from common.stale_edits import EditForm
from servers import registry
from servers.models import Server
from textmining.files.syntax import parse_json
from textmining.model import FormatError
from textmining.protocols import DEFAULT_PROTOCOL, PROTOCOLS, Protocol, Setting
from textmining.protocols.base import TASK_TYPES


def _list_setting_names(*, advanced: bool) -> list[str]:
    return [name for name, setting in registry.SETTINGS.items() if setting.advanced == advanced]


_MANDATORY = ("name", "protocol", "url", *registry.MANDATORY[1:], "version", "types", "proposed_types")
_GROUPS = (
    ("Mandatory", (*_MANDATORY, *_list_setting_names(advanced=False))),
    ("Recommended", registry.RECOMMENDED),
    ("Optional", registry.OPTIONAL),
    ("The Annotate page", registry.CONSENTS),
    ("Advanced", ("custom_parameters", *_list_setting_names(advanced=True))),
)


def _build_setting_field(setting: Setting) -> forms.Field:
    # No field is required here, because the chosen protocol may not have the setting.
    options: dict[str, Any] = {"label": setting.label, "help_text": setting.help, "required": False}
    choices = list(setting.choices.items())
    if setting.is_list:
        return forms.MultipleChoiceField(choices=choices, widget=forms.CheckboxSelectMultiple, **options)
    return forms.ChoiceField(choices=choices, **options) if choices else forms.CharField(**options)


class ServerForm(EditForm, forms.Form):
    """Collects the values. `registry` validates and saves them."""

    protocol = forms.ChoiceField(choices=[(name, each.label) for name, each in PROTOCOLS.items()], required=False)
    url = forms.CharField(label="URL", max_length=500, required=False, help_text="Where we call your server.")
    version = forms.CharField(label="Software version", max_length=80)
    types = forms.MultipleChoiceField(label="Types", widget=forms.CheckboxSelectMultiple, required=False)
    proposed_types = forms.CharField(
        label="Propose more types", max_length=1000, required=False, help_text="Optional; separated by commas."
    )
    custom_parameters = forms.CharField(
        widget=forms.Textarea, required=False, help_text="A JSON object sent with every call. Only your team sees it."
    )

    def __init__(self, data: Any, team: Team, server: Server | None = None) -> None:
        names = [name for name in registry.SERVER_FIELDS if name not in ("api_key", "secret", "custom_parameters")]
        initial: dict[str, Any] = {"protocol": DEFAULT_PROTOCOL, "custom_parameters": "{}", "settings": {}}
        if server:
            initial = forms.model_to_dict(server, names) | forms.model_to_dict(server.current_version())
            initial["custom_parameters"] = json.dumps(server.custom_parameters, ensure_ascii=False)
        initial |= {name: setting.read(initial["settings"]) for name, setting in registry.SETTINGS.items()}
        super().__init__(data, initial=initial, label_suffix="")
        self.fields.update(forms.fields_for_model(Server, names))
        self.fields.update({name: _build_setting_field(setting) for name, setting in registry.SETTINGS.items()})
        for name in ("references", "custom_parameters"):
            self.fields[name].widget.attrs["rows"] = 3
        self._offered = list(
            dict.fromkeys([*registry.list_offered_types(team), *TASK_TYPES, *initial.get("types", [])])
        )
        self.fields["types"].choices = [(name, name) for name in self._offered]  # type: ignore[attr-defined]

    def clean_custom_parameters(self) -> Any:
        try:
            return parse_json(self.cleaned_data["custom_parameters"] or "{}") or {}
        except FormatError as error:
            raise forms.ValidationError(capfirst(str(error))) from None

    def clean(self) -> dict[str, Any]:
        values = self.cleaned_data
        proposed = [name for name in values.get("proposed_types", "").replace(";", ",").split(",") if name.strip()]
        values["types"] = [*values.get("types", []), *proposed]
        values["protocol"] = values.get("protocol") or self.initial["protocol"]
        if not (values["types"] or PROTOCOLS[values["protocol"]].suggest_types(values.get("url", ""))):
            self.add_error("types", "Choose or propose at least one type.")
        return values

    def rules(self) -> dict[str, Any]:
        """Return what the page's script needs to hide the fields and types that the chosen protocol does not use."""
        protocols = {name: self._build_rule(protocol) for name, protocol in PROTOCOLS.items()}
        return {"protocols": protocols, "optional": ["url", *registry.SETTINGS, "custom_parameters", "proposed_types"]}

    def _build_rule(self, protocol: Protocol) -> dict[str, Any]:
        fields = [setting.name for setting in protocol.settings]
        if protocol.has_url:
            fields.append("url")
        if protocol.takes_custom_parameters:
            fields.append("custom_parameters")
        if protocol.can_declare("ANYTHING"):
            fields.append("proposed_types")
        declared = self.initial.get("types", []) if protocol.name == self.initial["protocol"] else []
        types = [name for name in self._offered if protocol.can_declare(name) or name in declared]
        return {"url": protocol.url_help, "types": types, "fields": fields, "categories": protocol.url_categories}

    def groups(self) -> Iterator[tuple[str, list[forms.BoundField]]]:
        for title, names in _GROUPS:
            yield title, [self[name] for name in names]
