"""The forms of the curation pages."""

from django import forms

from common.stale_edits import EditForm
from common.uploads import FilesField
from curation.models import Project
from curation.projects.corpus import FORMATS
from curation.rounds import agreement
from textmining.providers import ABSTRACTS, PROVIDERS


class ProjectForm(EditForm, forms.ModelForm):
    class Meta:
        model = Project
        fields = ["name", "guidelines", "one_class", "nesting", "partial_words"]


class CorpusForm(forms.Form):
    files = FilesField(  # type: ignore[assignment]
        required=False, max_length=255, allow_empty_file=True, help_text="One or several; also .gz, .zip or .tar.gz."
    )
    source = forms.ChoiceField(label="Or a stored corpus", required=False)
    format = forms.ChoiceField(
        label="The files' format",
        choices=[("", "Detect automatically"), *((name, name) for name in FORMATS)],
        required=False,
    )
    provider = forms.ChoiceField(
        label="Document source",
        choices=list(PROVIDERS.items()),
        initial=ABSTRACTS,
        help_text="Where servers will be told to fetch these texts, once they are published.",
    )


class ClassForm(EditForm, forms.Form):
    name = forms.CharField(max_length=60, help_text="The name that runs will use for it, such as CHEMICAL.")
    colour = forms.CharField(widget=forms.ColorInput)


class FieldForm(EditForm, forms.Form):
    name = forms.CharField(max_length=60, help_text="Such as MeSH, or Comment.")
    identifier = forms.BooleanField(
        label="It is the database identifier",
        required=False,
        help_text="Exported and scored as the annotation's identifier. Separate several with |.",
    )


class AddressForm(forms.Form):
    email = forms.EmailField(label="E-mail address", max_length=254)


class RoundForm(forms.Form):
    start = forms.ChoiceField(label="Start from", required=False)
    add_classes = forms.BooleanField(
        label="If you start from annotations, add any of their classes that the project lacks",
        required=False,
        initial=True,
        help_text=(
            "This also adds a field for their identifiers. Without it, those annotations and identifiers are left out."
        ),
    )
    suggests = forms.BooleanField(
        label="Offer suggestions",
        required=False,
        initial=True,
        help_text=(
            "A suggestion is text that matches one of the annotator's own annotations. "
            "Suggestions that nobody removes are accepted when the round closes."
        ),
    )


class ComparisonForm(forms.Form):
    documents = forms.ChoiceField(
        choices=[("", "those done, or else worked on"), *agreement.DOCUMENT_SCOPES.items()], required=False
    )
    with_fields = forms.BooleanField(label="Fields must match too", required=False)


class SplitForm(forms.Form):
    task = forms.TypedChoiceField(coerce=int)
    name = forms.SlugField(
        max_length=38, help_text="The datasets are named NAME-training, NAME-development and NAME-test."
    )
    training = forms.IntegerField(label="Training, %", min_value=0, max_value=100)
    development = forms.IntegerField(label="Development, %", min_value=0, max_value=100)
    test = forms.IntegerField(label="Test, %", min_value=0, max_value=100)
    seed = forms.IntegerField(min_value=0, max_value=2**31 - 1, help_text="The same seed gives the same split.")
    only_done = forms.BooleanField(label="Only the documents marked done", required=False)


class VersionForm(forms.Form):
    dataset = forms.TypedChoiceField(label="Dataset", coerce=int)
