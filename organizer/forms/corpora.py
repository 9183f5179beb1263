"""Forms for a dataset's settings, and for starting an import of texts or gold."""

from typing import Any

from django import forms

from challenges.access import SignedInRequest
from challenges.models import Challenge
from common.form_errors import get_post_data
from common.uploads import FilesField
from documents.models import Dataset
from organizer import corpora
from organizer.forms.base import Form, make_slug_field
from textmining.files.format import list_readable
from textmining.files.pmid_lists import MAX_LIST_BYTES, MAX_PMIDS
from textmining.files.sources import Upload, read_text
from textmining.model import FormatError
from textmining.providers import ABSTRACTS, PROVIDERS, PUBMED

# The .a2 file of a text without events is empty.
_GOLD_OPTIONS: dict[str, Any] = {"label": "Gold annotations", "required": False, "allow_empty_file": True}
_VOCABULARY_OPTIONS: dict[str, Any] = {
    "required": False,
    "help_text": "Only for a task of concepts: the files of names and synonyms from the CTD database.",
}


class ClassesField(forms.CharField):
    widget = forms.Textarea({"rows": 5, "placeholder": "SYSTEMATIC, TRIVIAL = CHEMICAL"})

    def prepare_value(self, value: Any) -> Any:
        return corpora.format_classes(value) if isinstance(value, dict) else value

    def clean(self, value: Any) -> dict[str, str]:
        return corpora.read_classes(super().clean(value))


class DatasetForm(Form):
    split = forms.ChoiceField(label="Used for", choices=Dataset.Split.choices)
    blinded = forms.BooleanField(
        required=False,
        help_text="Teams never get its gold. They get its texts on the date when the task releases its test texts.",
    )
    classes = ClassesField(
        label="Classes and their entity types",
        required=False,
        max_length=50_000,
        help_text=(
            "Write one line for each entity type. * stands for every other class. "
            "A class that is not listed is its own type."
        ),
    )
    without_vocabulary = forms.BooleanField(label="Remove the vocabulary", required=False)


class ImportForm(Form):
    default_provider = ABSTRACTS
    slug = make_slug_field()
    provider = forms.ChoiceField(
        label="Document source",
        choices=list(PROVIDERS.items()),
        help_text="The address from which BeCalm servers fetch these texts. If in doubt, keep the default.",
    )
    task = forms.ChoiceField()
    split = forms.ChoiceField(
        label="Used for",
        required=False,
        choices=[("test", "Test, blinded"), ("development", "Development, public"), ("training", "Training, public")],
        help_text=(
            "Teams get the gold of a public dataset once its task is open. A blinded one keeps its gold secret."
        ),
    )
    gold = FilesField(**_GOLD_OPTIONS, help_text="Choose them here only if they are not in the corpus file.")
    vocabulary = FilesField(**_VOCABULARY_OPTIONS)
    replace = forms.BooleanField(
        label="Replace the dataset of this name",
        required=False,
        help_text="Its windows then send the new documents. Their earlier results keep the old ones.",
    )

    def __init__(self, request: SignedInRequest, challenge: Challenge) -> None:
        super().__init__(get_post_data(request), request.FILES or None, initial=request.GET.dict())
        self.tasks = {task.slug: task for task in challenge.tasks.order_by("pk")}
        self.fields["task"] = forms.ChoiceField(choices=[(slug, slug) for slug in self.tasks])
        if len(self.tasks) == 1:
            del self.fields["task"]
        if not any(task.task_kind.takes_vocabulary for task in self.tasks.values()):
            del self.fields["vocabulary"]
        if not corpora.get_datasets(challenge).exists():
            del self.fields["replace"]
        elif request.GET.get("replace"):
            del self.fields["split"]
        self.fields["provider"].initial = self.default_provider

    def clean(self) -> dict[str, Any]:
        values = {name: value for name, value in self.cleaned_data.items() if name != "split" or value}
        if "split" in values:
            values["blinded"] = values["split"] == Dataset.Split.TEST
        return values | {"task": self.tasks[values.get("task") or next(iter(self.tasks))]}


class UploadForm(ImportForm):
    field_order = ["slug", "provider", "task", "split", "files", "gold", "format"]
    files = FilesField(
        label="Corpus", allow_empty_file=True, help_text="One file or several; also .gz, .zip or .tar.gz."
    )  # type: ignore[assignment]
    format = forms.ChoiceField(
        choices=lambda: [("", "Detect automatically"), *((name, name) for name in list_readable())], required=False
    )


class PubMedForm(ImportForm):
    field_order = ["slug", "provider", "task", "split", "pmids", "listed", "gold"]
    default_provider = PUBMED
    pmids = forms.CharField(
        label="PMIDs",
        required=False,
        strip=False,
        widget=forms.Textarea({"rows": 8}),
        help_text=f"Up to {MAX_PMIDS:,}: ids, PubMed links, citations with their PMID, or a table with that column.",
    )
    listed = forms.FileField(label="Or a file of PMIDs", required=False, help_text="Such as PubMed's own CSV.")

    def clean(self) -> dict[str, Any]:
        values = super().clean()
        if bool(file := values.pop("listed", None)) == bool(values.get("pmids", "").strip()):
            self.add_error("pmids", "Either paste the PMIDs or choose a file of them.")
        elif file:
            try:
                values["pmids"] = read_text(Upload(file.name, file.read()), MAX_LIST_BYTES)
            except FormatError as error:
                self.add_error("listed", str(error))
        return values


class SharedTextsForm(ImportForm):
    field_order = ["slug", "texts", "task", "split", "gold"]
    texts = forms.ChoiceField(label="The texts of")

    def __init__(self, request: SignedInRequest, challenge: Challenge) -> None:
        super().__init__(request, challenge)
        slugs = corpora.get_datasets(challenge).order_by("slug").values_list("slug", flat=True)
        self.fields["texts"] = forms.ChoiceField(label="The texts of", choices=[(slug, slug) for slug in slugs])
        self.fields["gold"].help_text = "The gold of the new dataset. The file may also contain the texts."
        del self.fields["provider"]


class CorrectionForm(Form):
    gold = FilesField(**_GOLD_OPTIONS, help_text="Upload all the gold annotations, not only those that change.")
    vocabulary = FilesField(**_VOCABULARY_OPTIONS)
    reason = forms.CharField(
        max_length=500,
        required=False,
        help_text="It is shown in the gold's history, which teams can read if the gold is public.",
    )

    def __init__(self, request: SignedInRequest, dataset: Dataset) -> None:
        super().__init__(get_post_data(request), request.FILES or None)
        self._dataset = dataset
        if not dataset.task.task_kind.takes_vocabulary:
            del self.fields["vocabulary"]

    def clean(self) -> dict[str, Any]:
        dataset = self._dataset
        return self.cleaned_data | {"task": dataset.task, "slug": dataset.slug, "texts": dataset.slug}
