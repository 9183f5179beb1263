import json
from collections.abc import Iterator
from typing import Any

from django import forms
from django.utils.text import capfirst

from challenges.models import Team
from documents.formats.model import FormatError
from documents.formats.syntax import parse_json
from servers import registry
from servers.models import Server
from servers.protocols.becalm.offsets import CONVENTIONS
from servers.protocols.becalm.responses import FORMATS

_GROUPS = (
    ("Mandatory", ("name", "url", *registry.MANDATORY[1:], "version", "types", "proposed_types", "formats")),
    ("Recommended", registry.RECOMMENDED),
    ("Optional", registry.OPTIONAL),
    ("The Annotate page", registry.CONSENTS),
    ("Advanced", ("custom_parameters", "offsets")),
)


class ServerForm(forms.Form):
    """Collects the values; `registry` has the rules."""

    url = forms.CharField(label="URL", max_length=500, help_text="Where we POST getState and getAnnotations.")
    version = forms.CharField(label="Software version", max_length=80)
    types = forms.MultipleChoiceField(label="Entity types", widget=forms.CheckboxSelectMultiple, required=False)
    proposed_types = forms.CharField(
        label="Propose more types", max_length=1000, required=False, help_text="Optional; separated by commas."
    )
    formats = forms.MultipleChoiceField(choices=[(name, name) for name in FORMATS], widget=forms.CheckboxSelectMultiple)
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
        initial: dict[str, Any] = {"formats": ["JSON"], "custom_parameters": "{}"}
        if server:
            initial = forms.model_to_dict(server, names) | forms.model_to_dict(server.current_version())
            initial["custom_parameters"] = json.dumps(server.custom_parameters, ensure_ascii=False)
        super().__init__(data, initial=initial, label_suffix="")
        self.fields.update(forms.fields_for_model(Server, names))
        for name in ("references", "custom_parameters"):
            self.fields[name].widget.attrs["rows"] = 3
        offered = dict.fromkeys([*registry.types_offered_to(team), *initial.get("types", [])])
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
        if not values["types"]:
            self.add_error("types", "Choose or propose at least one type.")
        return values

    def groups(self) -> Iterator[tuple[str, list[forms.BoundField]]]:
        for title, names in _GROUPS:
            yield title, [self[name] for name in names]
