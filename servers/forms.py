"""The form in which a team registers or edits a server."""

import json
import re
from collections.abc import Iterator
from typing import Any

from django import forms
from django.utils.text import capfirst

from challenges.models import Team
from common.stale_edits import EditForm
from servers import registry
from servers.history import format_type_map
from servers.models import Server
from textmining.files.syntax import parse_json
from textmining.model import FormatError
from textmining.protocols import DEFAULT_PROTOCOL, PROTOCOLS, Protocol, Setting
from textmining.protocols.base import TASK_TYPES


def _name_field(protocol: Protocol, setting: Setting) -> str:
    """Two protocols may have different nested settings with one name."""
    return f"{protocol.name}_{setting.name}" if setting.nested else setting.name


_SETTINGS = {_name_field(protocol, each): each for protocol in PROTOCOLS.values() for each in protocol.settings}


_ADVANCED = [name for name, setting in _SETTINGS.items() if setting.advanced]
_CREDENTIALS = ("token", "headers", "remove_credentials")
_GROUPS = (
    ("Your server", ("name", "version", "protocol", "url", *(name for name in _SETTINGS if name not in _ADVANCED))),
    ("What it finds", ("types", "proposed_types", "type_map")),
    ("Who runs it", registry.MANDATORY[1:]),
    ("Access and cost", (*_CREDENTIALS, "daily_limit")),
    ("Recommended", registry.RECOMMENDED),
    ("Optional", registry.OPTIONAL),
    ("The Annotate page", registry.CONSENTS),
    ("Advanced", ("custom_parameters", *_ADVANCED)),
)
# The protocols that most newcomers have come first.
_PROTOCOLS = sorted(PROTOCOLS.values(), key=lambda protocol: protocol.starter is not None)


def _build_setting_field(setting: Setting) -> forms.Field:
    # No field is required here, because the chosen protocol may not have the setting.
    options: dict[str, Any] = {"label": setting.label, "help_text": setting.help, "required": False}
    choices = list(setting.choices.items())
    if setting.is_list:
        return forms.MultipleChoiceField(choices=choices, widget=forms.CheckboxSelectMultiple, **options)
    if setting.rows > 1:
        options["widget"] = forms.Textarea({"rows": setting.rows})
    return forms.ChoiceField(choices=choices, **options) if choices else forms.CharField(**options)


def _split_pairs(texts: list[str], separator: str, advice: str) -> dict[str, str]:
    pairs = [text.partition(separator) for text in texts if text.strip()]
    if not all(name.strip() and value.strip() for name, _, value in pairs):
        raise forms.ValidationError(advice)
    return {name.strip(): value.strip() for name, _, value in pairs}


class _SecretTextarea(forms.Textarea):
    def format_value(self, value: Any) -> None:
        """Never show what was typed, as a password field does not."""


class ServerForm(EditForm, forms.Form):
    """Collects the values. `registry` validates and saves them."""

    # The answers to "What do you have?". Each stands for the protocols of one transport.
    FOLDED_GROUPS = ("Recommended", "Optional", "The Annotate page")
    STARTING_POINTS = (
        ("connected", "A function or a model", "It runs on your own machine, and needs no public address."),
        ("direct", "An endpoint", "We POST a text to its URL: Hugging Face, an LLM, or another web service."),
        ("callback", "A BeCalm server", "It fetches the documents from us, and calls back with the result."),
    )

    protocol = forms.ChoiceField(choices=[(each.name, each.label) for each in _PROTOCOLS], required=False)
    url = forms.CharField(label="URL", max_length=500, required=False, help_text="Where we call your server.")
    version = forms.CharField(label="Software version", max_length=80)
    types = forms.MultipleChoiceField(label="Types", widget=forms.CheckboxSelectMultiple, required=False)
    proposed_types = forms.CharField(
        label="Propose more types", max_length=1000, required=False, help_text="Optional; separated by commas."
    )
    type_map = forms.CharField(
        label="Rename types",
        required=False,
        help_text="Optional. If its names differ from the task's, write pairs such as PERSON=PER, DRUG=CHEMICAL.",
    )
    token = forms.CharField(
        widget=forms.PasswordInput({"autocomplete": "new-password"}),
        required=False,
        help_text="Optional. We send it as a bearer token, store it encrypted, and never show it.",
    )
    headers = forms.CharField(
        widget=_SecretTextarea({"rows": 2}),
        required=False,
        help_text="Optional. One on each line, as Name: value. We keep them as secret as the token.",
    )
    remove_credentials = forms.BooleanField(
        label="Remove the stored token and headers",
        required=False,
        help_text="Otherwise an empty field keeps what is stored, unless the URL's host changes.",
    )
    custom_parameters = forms.CharField(
        widget=forms.Textarea, required=False, help_text="A JSON object sent with every call. Only your team sees it."
    )

    def __init__(self, data: Any, team: Team, server: Server | None = None) -> None:
        initial: dict[str, Any] = {"protocol": DEFAULT_PROTOCOL, "custom_parameters": "{}", "settings": {}}
        if server:
            initial = forms.model_to_dict(server, registry.METADATA) | forms.model_to_dict(server.current_version())
            initial["custom_parameters"] = json.dumps(server.custom_parameters, ensure_ascii=False)
            initial["type_map"] = format_type_map(initial["type_map"])
        for protocol in PROTOCOLS.values():
            for setting in protocol.settings:
                is_stored = protocol.name == initial["protocol"] or not setting.nested
                value = setting.read(initial["settings"] if is_stored else {})
                initial[_name_field(protocol, setting)] = setting.describe(value) if isinstance(value, dict) else value
        self._is_stored, self._has_credentials = bool(server), bool(server and server.encrypted_credentials)
        super().__init__(data, initial=initial, label_suffix="")
        self.fields.update(forms.fields_for_model(Server, registry.METADATA))
        self.fields.update({name: _build_setting_field(setting) for name, setting in _SETTINGS.items()})
        for name in ("references", "custom_parameters"):
            self.fields[name].widget.attrs["rows"] = 3
        for name in ("token", "headers"):
            if self.data.get(name):  # the form is shown again only if it has errors
                self.fields[name].help_text = f"Enter the {name} again. We never put a secret in a page."
        offered = [*registry.list_offered_types(team), *TASK_TYPES, *initial.get("types", [])]
        self._offered = list(dict.fromkeys(offered))
        self.fields["types"].choices = [(name, name) for name in self._offered]  # type: ignore[attr-defined]

    def clean_custom_parameters(self) -> Any:
        try:
            return parse_json(self.cleaned_data["custom_parameters"] or "{}") or {}
        except FormatError as error:
            raise forms.ValidationError(capfirst(str(error))) from None

    def clean_type_map(self) -> dict[str, str]:
        return _split_pairs(re.split("[,;]", self.cleaned_data["type_map"]), "=", "Write each pair as FROM=TO.")

    def clean_headers(self) -> dict[str, str]:
        return _split_pairs(self.cleaned_data["headers"].splitlines(), ":", "Write each header as Name: value.")

    def clean(self) -> dict[str, Any]:
        values = self.cleaned_data
        proposed = [name for name in values.get("proposed_types", "").replace(";", ",").split(",") if name.strip()]
        values["types"] = [*values.get("types", []), *proposed]
        values["protocol"] = values.get("protocol") or self.initial["protocol"]
        if not (values["types"] or PROTOCOLS[values["protocol"]].suggest_types(values.get("url", ""))):
            self.add_error("types", "Choose or propose at least one type.")
        if not values.get("remove_credentials"):
            values = {name: value for name, value in values.items() if value or name not in _CREDENTIALS}
        return values | {"settings": self._clean_nested_settings(PROTOCOLS[values["protocol"]])}

    def _clean_nested_settings(self, protocol: Protocol) -> dict[str, Any]:
        settings = {}
        for setting in (each for each in protocol.settings if each.nested):
            name = _name_field(protocol, setting)
            value = self.cleaned_data.get(name, "")
            try:
                settings[setting.name] = setting.clean(value.replace("\r\n", "\n") if isinstance(value, str) else value)
            except ValueError as error:
                self.add_error(name, str(error))
        return settings

    def chosen_transport(self) -> str:
        """Return the answer to "What do you have?", which a new form lacks."""
        protocol = PROTOCOLS.get(self["protocol"].value() or self.initial["protocol"])
        return protocol.transport if protocol and (self._is_stored or self.is_bound) else ""

    def rules(self) -> dict[str, Any]:
        """Return what the page's script needs to hide the fields and types that the chosen protocol does not use."""
        protocols = {name: self._build_rule(protocol) for name, protocol in PROTOCOLS.items()}
        optional = ["url", *_SETTINGS, *_CREDENTIALS, "custom_parameters", "proposed_types"]
        return {"protocols": protocols, "optional": optional}

    def _build_rule(self, protocol: Protocol) -> dict[str, Any]:
        fields = [_name_field(protocol, setting) for setting in protocol.settings]
        if protocol.has_url:
            fields += ["url", *(_CREDENTIALS if self._has_credentials else ("token", "headers"))]
        if protocol.takes_custom_parameters:
            fields.append("custom_parameters")
        if protocol.can_declare("ANYTHING"):
            fields.append("proposed_types")
        declared = self.initial.get("types", []) if protocol.name == self.initial["protocol"] else []
        types = [name for name in self._offered if protocol.can_declare(name) or name in declared]
        return {
            "url": protocol.url_help,
            "types": types,
            "fields": fields,
            "categories": protocol.url_categories,
            "transport": protocol.transport,
        }

    def groups(self) -> Iterator[tuple[str, list[forms.BoundField]]]:
        for title, names in _GROUPS:
            yield title, [self[name] for name in names]
