"""Pages for importing a corpus, following the import, and viewing or editing the dataset."""

from django import forms
from django.conf import settings
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.csrf import csrf_exempt, csrf_protect
from django.views.decorators.http import require_POST
from django_htmx.http import HttpResponseClientRedirect

from challenges.access import SignedInRequest, open_organized_challenge
from challenges.audit import page_actor
from challenges.models import Challenge
from challenges.repeated_posts import refuse_repeats
from common.form_errors import get_post_data, show_errors_on, show_outcome
from common.uploads import is_too_large
from documents.models import CorpusImport
from evaluation.task_downloads import build_offer
from organizer import corpora, imports
from organizer.forms.base import Form
from organizer.forms.corpora import CorrectionForm, DatasetForm, ImportForm, PubMedForm, SharedTextsForm, UploadForm
from organizer.views.setup import render_form

SAMPLES_SHOWN = 3
IMPORTS_SHOWN = 20
_FORMS: dict[str, type[ImportForm]] = {"files": UploadForm, "pmids": PubMedForm, "texts": SharedTextsForm}
_TITLES = {"files": "Upload a corpus", "pmids": "Import from PubMed", "texts": "Share texts", "gold": "New gold for {}"}


@csrf_exempt  # only until the length is checked, since looking for the token reads the whole body
def new_import(request: SignedInRequest, slug: str, source: str, corpus_slug: str = "") -> HttpResponse:
    challenge = open_organized_challenge(request.user, slug)
    if is_too_large(request):
        context = {"challenge": challenge, "refusal": imports.describe_size_limit()}
        return render(request, "organizer/too_large.html", context, status=413)
    return _import_page(request, challenge, source, corpus_slug)


@csrf_protect
@refuse_repeats
def _import_page(request: SignedInRequest, challenge: Challenge, source: str, corpus_slug: str) -> HttpResponse:
    form: Form
    if corpus_slug:
        form = CorrectionForm(request, get_object_or_404(corpora.get_datasets(challenge), slug=corpus_slug))
    else:
        form = _FORMS[source](request, challenge)
    if challenge.has_public_results() or challenge.tasks.filter(results_published=True).exists():
        form.fields["confirm"] = forms.BooleanField(
            label="Allow published results to change",
            required=False,
            help_text="Without this, an import that would change them stops and says what would change.",
        )
    if form.is_valid():
        with show_errors_on(form):
            by = page_actor(request.user)._replace(confirmed=form.cleaned_data.pop("confirm", False))
            job = imports.request_import(by=by, **form.cleaned_data)
            response = redirect("import", challenge.slug, job.pk)
            return HttpResponseClientRedirect(response.url) if request.headers.get("HX-Request") else response
    context = {
        "challenge": challenge,
        "form": form,
        "source": source,
        "title": _TITLES[source].format(corpus_slug),
        "turned_off": source == "pmids" and not settings.EUTILS_URL,
        "max_bytes": settings.MAX_UPLOAD_BYTES,
        "limit": imports.describe_size_limit(),
    }
    return render(request, "organizer/new_import.html", context)


def import_report(request: SignedInRequest, slug: str, import_id: int) -> HttpResponse:
    challenge = open_organized_challenge(request.user, slug)
    job = get_object_or_404(imports.imports_visible_to(request.user, challenge), pk=import_id)
    context = {
        "challenge": challenge,
        "job": job,
        "report": imports.get_visible_report(request.user, job),
        "ahead": CorpusImport.objects.filter(state__in=("waiting", "running"), pk__lt=job.pk).count(),
        "dataset": corpora.get_datasets(challenge).filter(slug=job.slug).first(),
    }
    return render(request, "organizer/import.html", context)


@require_POST
def cancel_import(request: SignedInRequest, slug: str, import_id: int) -> HttpResponse:
    job = get_object_or_404(imports.get_imports(open_organized_challenge(request.user, slug)), pk=import_id)
    imports.cancel_import(job, page_actor(request.user))
    return redirect("import", slug, job.pk)


def corpus(request: SignedInRequest, slug: str, corpus_slug: str) -> HttpResponse:
    challenge = open_organized_challenge(request.user, slug)
    dataset = get_object_or_404(corpora.get_datasets(challenge), slug=corpus_slug)
    history = imports.imports_visible_to(request.user, challenge).filter(slug=dataset.slug).defer("pmids")
    latest = history.filter(state=CorpusImport.State.DONE).order_by("finished_at").last()
    first = dataset.corpus.members.filter(position__lt=SAMPLES_SHOWN).order_by("position").select_related("document")
    context = {
        "challenge": challenge,
        "dataset": dataset,
        "report": latest and imports.get_visible_report(request.user, latest),
        "history": history[:IMPORTS_SHOWN],
        "samples": [member.document.served() for member in first],
        "offer": build_offer(request.user, dataset),
        "versions": dataset.gold_versions.order_by("-number"),
        "classes": corpora.build_class_table(dataset),
        "windows": dataset.windows.order_by("slug"),
    }
    return render(request, "organizer/corpus.html", context)


@require_POST
def delete_corpus(request: SignedInRequest, slug: str, corpus_slug: str) -> HttpResponse:
    dataset = get_object_or_404(corpora.get_datasets(open_organized_challenge(request.user, slug)), slug=corpus_slug)
    with show_outcome(request, f"The dataset {dataset.slug} is deleted."):
        corpora.delete_corpus(dataset, page_actor(request.user))
    return redirect("setup", slug)


def edit_settings(request: SignedInRequest, slug: str, corpus_slug: str) -> HttpResponse:
    challenge, form = open_organized_challenge(request.user, slug), DatasetForm(get_post_data(request))
    dataset = get_object_or_404(corpora.get_datasets(challenge), slug=corpus_slug)
    form.set_initial(dataset)
    if not dataset.task.task_kind.has_entity_types:
        del form.fields["classes"]
    if dataset.vocabulary_id is None:
        del form.fields["without_vocabulary"]
    if form.is_valid():
        with show_errors_on(form):
            values = dict(form.cleaned_data)
            removed = {"vocabulary": None} if values.pop("without_vocabulary", False) else {}
            corpora.save_settings(dataset, values | removed, page_actor(request.user, request.GET))
            messages.success(request, f"The dataset {dataset.slug} is saved.")
            return redirect("corpus", slug, corpus_slug)
    title, lead = f"Settings of {corpus_slug}", "If you change the classes, its runs and servers are scored again."
    return render_form(request, challenge, form, title=title, lead=lead, verb="Save")
