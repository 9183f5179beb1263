"""The form that starts a trial, which sends one document to a BioC service."""

from typing import Any

from django import forms

from documents.models import CorpusMember, Dataset
from servers.models import Entry
from textmining.protocols.bioc import CATEGORIES

SHOWN_IDS = 3


class TrialForm(forms.Form):
    document = forms.CharField(label="Document id", max_length=200)
    server = forms.TypedChoiceField(coerce=int)
    category = forms.ChoiceField(required=False)
    corpus = forms.ChoiceField(label="Learning corpus", required=False)

    def __init__(self, data: Any, initial: Any, services: dict[Entry, list[str]], datasets: list[Dataset]) -> None:
        super().__init__(data, initial=initial, label_suffix="")
        categories = dict.fromkeys([*CATEGORIES.values(), *(name for types in services.values() for name in types)])
        choices: dict[str, list[tuple[Any, str]]] = {
            "server": [(entry.pk, f"{entry.server.name} ({', '.join(types)})") for entry, types in services.items()],
            "category": [("", "The server's own"), *((name, name) for name in categories)],
            "corpus": [("", "Any"), *((each.slug, each.slug) for each in datasets)],
        }
        for name, listed in choices.items():
            self.fields[name].choices = listed  # type: ignore[attr-defined]
        first = CorpusMember.objects.filter(corpus__in=[each.corpus_id for each in datasets[:1]]).order_by("position")
        examples = first.values_list("document__source_id", flat=True)[:SHOWN_IDS]
        self.fields["document"].help_text = f"Such as {', '.join(examples)}."
