"""The forms that upload a run, and that import an earlier challenge's run."""

from django import forms

from challenges.access import SignedInRequest
from common.form_errors import get_post_data
from common.uploads import FilesField
from documents.models import Dataset
from evaluation.runs import uploads
from evaluation.runs.uploads import UploadConditions
from textmining.files.sources import Upload


class _RunForm(forms.Form):
    # An .a2 file without events is empty.
    files = FilesField(label="Predictions", allow_empty_file=True, max_length=255)  # type: ignore[assignment]
    name = forms.CharField(max_length=120, required=False, help_text="Left empty: the file's name.")

    def __init__(self, request: SignedInRequest, dataset: Dataset) -> None:
        super().__init__(get_post_data(request), request.FILES or None, initial=request.GET.dict())
        kind = dataset.task.kind
        self.fields["files"].help_text = f"{dataset.task.task_kind.upload_help} Also as .gz, .zip or .tar.gz."
        formats = [("", "recognise it"), *((name, name) for name in uploads.formats_for(kind))]
        self.fields["format"] = forms.ChoiceField(choices=formats, required=False)

    def clean_files(self) -> list[Upload]:
        return [Upload(file.name, file.read()) for file in self.cleaned_data["files"]]


class RunImportForm(_RunForm):
    origin = forms.CharField(max_length=120, help_text="Whose run it is, and from which challenge or paper.")


class RunUploadForm(_RunForm):
    purpose = forms.CharField(widget=forms.HiddenInput, required=False, max_length=16)

    def __init__(self, request: SignedInRequest, terms: UploadConditions) -> None:
        super().__init__(request, terms.dataset)
        self.initial["purpose"] = terms.purpose
        if terms.purpose == uploads.RunPurpose.FINAL:
            self.fields["name"].help_text += " The published table shows it."
        if len(terms.teams) > 1:
            self.fields["team"] = forms.TypedChoiceField(choices=[(t.pk, t.name) for t in terms.teams], coerce=int)
        standing = [(run.pk, run.name) for runs in terms.uploaded.values() for run in runs]
        if standing or request.POST.get("replaces"):
            self.fields["replaces"] = forms.TypedChoiceField(
                label="In place of",
                choices=[("", "no other run"), *standing],
                coerce=int,
                empty_value=None,
                required=False,
                help_text="That run is withdrawn only if this one is accepted.",
            )
