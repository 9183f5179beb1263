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
from textmining.protocols import PROTOCOLS, bioc, is_direct, pubannotation
from textmining.protocols.base import TASK_TYPES
from textmining.protocols.becalm.responses import FORMATS
from textmining.protocols.offsets import CONVENTIONS

_DECLARED = ("types", "proposed_types", "formats")
_OF_CALLBACKS = ("formats", "custom_parameters", "offsets")
_GROUPS = (
    ("Mandatory", ("name", "protocol", "url", "carrier", *registry.MANDATORY[1:], "version", *_DECLARED)),
    ("Recommended", registry.RECOMMENDED),
    ("Optional", registry.OPTIONAL),
    ("The Annotate page", registry.CONSENTS),
    ("Advanced", ("custom_parameters", "offsets")),
)


class ServerForm(EditForm, forms.Form):
    """Collects the values; `registry` has the rules."""

    protocol = forms.ChoiceField(choices=[(name, each.label) for name, each in PROTOCOLS.items()], required=False)
    url = forms.CharField(label="URL", max_length=500, help_text="Where we call your server.")
    carrier = forms.ChoiceField(
        choices=list(pubannotation.PubAnnotation.carriers.items()),
        required=False,
        help_text="How a PubAnnotation request travels.",
    )
    version = forms.CharField(label="Software version", max_length=80)
    types = forms.MultipleChoiceField(label="Types", widget=forms.CheckboxSelectMultiple, required=False)
    proposed_types = forms.CharField(
        label="Propose more types", max_length=1000, required=False, help_text="Optional; separated by commas."
    )
    formats = forms.MultipleChoiceField(
        choices=[(name, name) for name in FORMATS],
        widget=forms.CheckboxSelectMultiple,
        required=False,
        help_text="Of a BeCalm server's callbacks.",
    )
    custom_parameters = forms.CharField(
        widget=forms.Textarea, required=False, help_text="A JSON object sent with every call. Only your team sees it."
    )
    offsets = forms.ChoiceField(
        choices=[("", "detect the convention"), *CONVENTIONS.items()],
        required=False,
        help_text="Pin one if your offsets are right but the annotated text you send is not.",
    )

    def __init__(self, data: Any, team: Team, server: Server | None = None) -> None:
        names = [name for name in registry.SERVER_FIELDS if name not in ("api_key", "secret", "custom_parameters")]
        initial: dict[str, Any] = {"protocol": "becalm", "formats": ["JSON"], "custom_parameters": "{}"}
        if server:
            initial = forms.model_to_dict(server, names) | forms.model_to_dict(server.current_version())
            initial["custom_parameters"] = json.dumps(server.custom_parameters, ensure_ascii=False)
        super().__init__(data, initial=initial, label_suffix="")
        self.fields.update(forms.fields_for_model(Server, names))
        for name in ("references", "custom_parameters"):
            self.fields[name].widget.attrs["rows"] = 3
        offered = dict.fromkeys([*registry.types_offered_to(team), *TASK_TYPES, *initial.get("types", [])])
        self._offered = list(offered)
        self.fields["types"].choices = [(name, name) for name in offered]  # type: ignore[attr-defined]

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
        if not values["types"] and not (
            values["protocol"] == "bioc" and bioc.suggested_category(values.get("url", ""))
        ):
            self.add_error("types", "Choose or propose at least one type.")
        return values

    def rules(self) -> dict[str, Any]:
        """For the page's script, which hides what the chosen protocol has no use for."""
        protocols = {}
        for name, each in PROTOCOLS.items():
            own = self.initial.get("types", []) if name == self.initial["protocol"] else []
            used = {
                **dict.fromkeys(_OF_CALLBACKS, not is_direct(name)),
                "carrier": bool(each.carriers),
                "proposed_types": each.can_declare("ANYTHING"),
            }
            types = [type for type in self._offered if each.can_declare(type) or type in own]
            protocols[name] = {"url": each.url_help, "types": types, "fields": list(filter(used.get, used))}
        return {"protocols": protocols, "optional": list(used), "categories": bioc.CATEGORIES}

    def groups(self) -> Iterator[tuple[str, list[forms.BoundField]]]:
        for title, names in _GROUPS:
            yield title, [self[name] for name in names]
