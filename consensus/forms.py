"""The forms of the Annotate and silver corpus pages. The rules that the API shares are checked elsewhere."""

from typing import Any

from django import forms

from challenges.models import User
from consensus import texts
from consensus.access import list_open_datasets
from consensus.available_servers import AvailableServer
from consensus.limits import DEFAULT_BATCH, MAX_BATCH, MAX_DOCUMENTS, MAX_SERVERS, MAX_SILVER_DOCUMENTS
from textmining.consensus.merge import BOUNDARIES, METHODS, OVERLAP, UNION, VOTES, VotingRule, type_key

SOURCES = {"text": "Paste text", "documents": "From a corpus", "pmids": "PubMed ids"}


class RuleForm(forms.Form):
    method = forms.ChoiceField(label="Consensus by", choices=METHODS, required=False)
    min_votes = forms.TypedChoiceField(
        label="Votes needed",
        choices=[("", "A majority"), *((number, f"At least {number}") for number in range(1, MAX_SERVERS + 1))],
        coerce=int,
        empty_value=None,
        required=False,
    )
    boundaries = forms.ChoiceField(choices=BOUNDARIES, required=False)

    def build_rule(self) -> VotingRule:
        """Build the rule from the valid fields, with defaults for the others."""
        values = self.cleaned_data
        method = values.get("method") or VOTES
        min_votes = None if method == UNION else values.get("min_votes")
        return VotingRule(method, min_votes, values.get("boundaries") or OVERLAP)


class _UncheckedChoicesField(forms.TypedMultipleChoiceField):
    """Accepts any value. The available servers may have changed, and a later check gives a better message."""

    def valid_value(self, value: Any) -> bool:
        return True


class ServerChoiceForm(forms.Form):
    servers = _UncheckedChoicesField(coerce=int, required=False)
    types = _UncheckedChoicesField(required=False)
    corpus = forms.CharField(widget=forms.Select, required=False)

    def __init__(
        self, data: Any, user: User, offered: list[AvailableServer], initial: dict[str, Any] | None = None
    ) -> None:
        super().__init__(data, initial=initial, label_suffix="")
        self.offered, self.datasets = offered, list_open_datasets(user)
        self.fields["corpus"].widget.choices = [
            (each.full_name, f"{each.full_name} ({each.corpus.size:,} documents)") for each in self.datasets
        ]

    def server_choices(self) -> list[tuple[AvailableServer, bool]]:
        free = [str(each.id) for each in self.offered if not each.obstacle][:MAX_SERVERS]
        chosen = self["servers"].value() if self.is_bound else self.initial.get("servers") or free
        in_order = sorted(self.offered, key=lambda each: bool(each.obstacle))
        return [(each, str(each.id) in chosen) for each in in_order]

    def type_choices(self) -> list[tuple[str, bool]]:
        names = sorted({name for each in self.offered for name in each.version.mapped_types})
        chosen = self["types"].value() if self.is_bound else self.initial.get("types") or names
        return [(name, type_key(name) in map(type_key, chosen)) for name in names]

    def clean_types(self) -> list[str]:
        if not (types := self.cleaned_data["types"]):
            raise forms.ValidationError("Choose one type at least.")
        return list(types)


class AnnotateForm(ServerChoiceForm):
    source = forms.ChoiceField(choices=SOURCES, initial="text")
    text = forms.CharField(
        widget=forms.Textarea({"rows": 13, "placeholder": "Paste a title and an abstract, or any other passage."}),
        required=False,
        strip=False,
    )
    documents = forms.CharField(
        label="Document ids", required=False, help_text=f"Up to {MAX_DOCUMENTS}. Leave it empty for the first document."
    )
    pmids = forms.CharField(
        label="PMIDs",
        widget=forms.Textarea({"rows": 6}),
        required=False,
        help_text=f"Up to {MAX_DOCUMENTS}, as numbers, links or citations. What we do not hold is fetched from NCBI.",
    )

    def read(self, user: User) -> texts.InputTexts:
        values = self.cleaned_data
        if values["source"] == "documents":
            return texts.read_from_dataset(user, values["corpus"], texts.split_ids(values["documents"]))
        if values["source"] == "pmids":
            return texts.read_from_pubmed(user, values["pmids"])
        # A browser sends each line break as CRLF, whatever was pasted.
        return texts.read_pasted(user, values["text"].replace("\r\n", "\n"))


class SilverForm(ServerChoiceForm, RuleForm):
    size = forms.IntegerField(
        label="Documents",
        min_value=1,
        max_value=MAX_SILVER_DOCUMENTS,
        required=False,
        help_text=(
            f"How many documents to use, counted from the first, up to {MAX_SILVER_DOCUMENTS:,}. "
            "Leave it empty for all."
        ),
    )
    batch = forms.IntegerField(
        label="Documents in a request",
        min_value=1,
        max_value=MAX_BATCH,
        initial=DEFAULT_BATCH,
        required=False,
        help_text="Response times are measured on requests of this size.",
    )


class BudgetForm(forms.Form):
    budget = forms.FloatField(label="Budget, in seconds", min_value=0, required=False)
