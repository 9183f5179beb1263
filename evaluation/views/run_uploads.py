"""The forms that upload a run, and import one."""

from typing import Any

from django import forms
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.csrf import csrf_exempt, csrf_protect
from django_htmx.http import HttpResponseClientRedirect

from challenges.access import SignedInRequest
from challenges.audit import on_page
from challenges.rate_limits import RateLimited
from challenges.repeated_posts import refuse_repeats
from common.form_errors import refusals_on, submitted
from common.uploads import FilesField, get_arrival_time, is_too_large
from documents import blinding
from documents.access import open_dataset
from documents.models import Dataset
from evaluation.reports.access import open_as_organizer
from evaluation.runs import uploads
from evaluation.runs.file_checks import MAX_LISTED
from evaluation.runs.models import Run
from evaluation.runs.uploads import Terms
from textmining.files.sources import Upload
from textmining.scoring.results import Rejected


class _RunForm(forms.Form):
    # An .a2 file without events is empty.
    files = FilesField(label="Predictions", allow_empty_file=True, max_length=255)  # type: ignore[assignment]
    name = forms.CharField(max_length=120, required=False, help_text="Left empty: the file's name.")

    def __init__(self, request: SignedInRequest, dataset: Dataset) -> None:
        super().__init__(submitted(request), request.FILES or None, initial=request.GET.dict())
        kind = dataset.task.kind
        self.fields["files"].help_text = f"{dataset.task.task_kind.upload_help} Also as .gz, .zip or .tar.gz."
        formats = [("", "recognise it"), *((name, name) for name in uploads.formats_for(kind))]
        self.fields["format"] = forms.ChoiceField(choices=formats, required=False)

    def clean_files(self) -> list[Upload]:
        return [Upload(file.name, file.read()) for file in self.cleaned_data["files"]]


class _ImportForm(_RunForm):
    origin = forms.CharField(max_length=120, help_text="Whose run it is, and from which challenge or paper.")


class _UploadForm(_RunForm):
    purpose = forms.CharField(widget=forms.HiddenInput, required=False, max_length=16)

    def __init__(self, request: SignedInRequest, terms: Terms) -> None:
        super().__init__(request, terms.dataset)
        self.initial["purpose"] = terms.purpose
        if terms.purpose == uploads.Purpose.FINAL:
            self.fields["name"].help_text += " The published table shows it."
        if terms.teams[1:]:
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


@csrf_exempt  # only until the length is checked, since looking for the token reads the whole body
def new_run(request: SignedInRequest, slug: str, corpus_slug: str, imported: bool = False) -> HttpResponse:
    dataset = (open_as_organizer if imported else open_dataset)(request.user, slug, corpus_slug)
    if is_too_large(request, uploads.max_bytes()):
        context = {"challenge": dataset.task.challenge, "refusal": uploads.too_large()}
        return render(request, "runs/too_large.html", context, status=413)
    return _form_page(request, dataset, imported)


@csrf_protect
@refuse_repeats
def _form_page(request: SignedInRequest, dataset: Dataset, imported: bool) -> HttpResponse:
    _ = request.FILES  # a run arrives with its last byte
    terms = Terms.on_arrival(request.user, dataset, get_arrival_time(request))
    form = _ImportForm(request, dataset) if imported else _UploadForm(request, terms)
    context: dict[str, Any] = {
        "challenge": dataset.task.challenge,
        "task": dataset.task,
        "dataset": dataset,
        "terms": None if imported else terms,
        "form": form,
        "max_bytes": uploads.max_bytes(),
        "limit": uploads.too_large(),
        "hourly": uploads.UPLOADS.times,
        "daily": blinding.NEW_SCORES_OF_ACCOUNT.times,
        "daily_for_all": blinding.NEW_SCORES_OF_SET.times,
    }
    if form.is_valid():
        try:
            with refusals_on(form):
                if (run := _take(request, terms, form.cleaned_data, imported)).pk:
                    response = redirect("run", dataset.task.challenge.slug, run.pk)
                    return HttpResponseClientRedirect(response.url) if request.headers.get("HX-Request") else response
                context["checked"] = run.summary
                form.fields["files"].widget.attrs["hx-preserve"] = True
        except Rejected as error:
            context |= {"faults": error.problems[:MAX_LISTED], "fault_count": len(error.problems)}
        except RateLimited as error:
            if not request.headers.get("HX-Request"):
                raise
            form.add_error(None, str(error))
    return render(request, "runs/upload.html", context)


def _take(request: SignedInRequest, terms: Terms, given: dict[str, Any], imported: bool) -> Run:
    if imported:
        return uploads.import_run(terms.dataset, on_page(request.user), **given)
    return uploads.upload_run(request.user, terms, **given, check_only="check" in request.POST)
