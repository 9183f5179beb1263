"""The page on which a run is uploaded or imported."""

from typing import Any

from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.csrf import csrf_exempt, csrf_protect
from django_htmx.http import HttpResponseClientRedirect

from challenges.access import SignedInRequest
from challenges.audit import page_actor
from challenges.rate_limits import RateLimited
from challenges.repeated_posts import refuse_repeats
from common.form_errors import show_errors_on
from common.uploads import get_arrival_time, is_too_large
from documents import blinding
from documents.access import open_dataset
from documents.models import Dataset
from evaluation.forms.run_upload import RunImportForm, RunUploadForm
from evaluation.reports.access import open_as_organizer
from evaluation.runs import uploads
from evaluation.runs.file_checks import MAX_LISTED
from evaluation.runs.models import Run
from evaluation.runs.uploads import UploadConditions
from textmining.scoring.results import Rejected


@csrf_exempt  # The token is checked after the length, because looking for it reads the whole body.
def new_run(request: SignedInRequest, slug: str, corpus_slug: str, imported: bool = False) -> HttpResponse:
    dataset = (open_as_organizer if imported else open_dataset)(request.user, slug, corpus_slug)
    if is_too_large(request, uploads.get_max_bytes()):
        context = {"challenge": dataset.task.challenge, "refusal": uploads.describe_size_limit()}
        return render(request, "runs/too_large.html", context, status=413)
    return _handle_form(request, dataset, imported)


@csrf_protect
@refuse_repeats
def _handle_form(request: SignedInRequest, dataset: Dataset, imported: bool) -> HttpResponse:
    _ = request.FILES  # Read the body now, since a run arrives with its last byte.
    terms = UploadConditions.on_arrival(request.user, dataset, get_arrival_time(request))
    form = RunImportForm(request, dataset) if imported else RunUploadForm(request, terms)
    context: dict[str, Any] = {
        "challenge": dataset.task.challenge,
        "task": dataset.task,
        "dataset": dataset,
        "terms": None if imported else terms,
        "form": form,
        "max_bytes": uploads.get_max_bytes(),
        "limit": uploads.describe_size_limit(),
        "hourly": uploads.UPLOADS.times,
        "daily": blinding.NEW_SCORES_OF_ACCOUNT.times,
        "daily_for_all": blinding.NEW_SCORES_OF_DATASET.times,
    }
    if form.is_valid():
        try:
            with show_errors_on(form):
                if (run := _save_upload(request, terms, form.cleaned_data, imported)).pk:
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


def _save_upload(request: SignedInRequest, terms: UploadConditions, given: dict[str, Any], imported: bool) -> Run:
    if imported:
        return uploads.import_run(terms.dataset, page_actor(request.user), **given)
    return uploads.upload_run(request.user, terms, **given, check_only="check" in request.POST)
