"""Importing a corpus, and following the import to its report."""

from typing import Any

from django import forms
from django.conf import settings
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.csrf import csrf_exempt, csrf_protect
from django.views.decorators.http import require_POST
from django_htmx.http import HttpResponseClientRedirect

from challenges.access import SignedInRequest
from challenges.audit import on_page
from challenges.models import Challenge
from challenges.submissions import refusals_on, submitted
from challenges.uploads import FilesField, is_too_large
from documents.formats import READERS
from documents.formats.model import FormatError
from documents.formats.sources import Upload, read_text
from documents.models import CorpusImport
from documents.pmids import MAX_LIST_BYTES, MAX_PMIDS
from documents.providers import ABSTRACTS, PROVIDERS, PUBMED
from metaserver.organizing import corpora, imports
from metaserver.organizing.pages.common import SHORT_NAME, Form, announcing, organized

SAMPLES_SHOWN = 3
IMPORTS_SHOWN = 20


class ImportForm(Form):
    slug = forms.SlugField(**SHORT_NAME)
    provider = forms.ChoiceField(choices=list(PROVIDERS.items()), help_text="Where servers are told to fetch it.")
    task = forms.ChoiceField()
    gold = FilesField(label="Gold annotations", required=False, help_text="Only if they are in a separate file.")
    replace = forms.BooleanField(
        label="Replace the corpus of this name", required=False, help_text="Its windows then send the new documents."
    )

    def __init__(self, request: SignedInRequest, challenge: Challenge) -> None:
        super().__init__(submitted(request), request.FILES or None, initial=request.GET.dict())
        self.tasks = {task.slug: task for task in challenge.tasks.order_by("pk")}
        self.fields["task"] = forms.ChoiceField(choices=[(slug, slug) for slug in self.tasks])
        if len(self.tasks) == 1:
            del self.fields["task"]
        if not corpora.datasets_of(challenge).exists():
            del self.fields["replace"]

    def clean(self) -> dict[str, Any]:
        return self.cleaned_data | {"task": self.tasks[self.cleaned_data.get("task") or next(iter(self.tasks))]}


class UploadForm(ImportForm):
    field_order = ["slug", "provider", "task", "files", "gold", "format"]
    usual_provider = ABSTRACTS
    files = FilesField(label="Corpus", help_text="One file or several; also .gz, .zip or .tar.gz.")  # type: ignore[assignment]
    format = forms.ChoiceField(
        choices=lambda: [("", "recognise it"), *((name, name) for name in READERS)], required=False
    )


class PubMedForm(ImportForm):
    field_order = ["slug", "provider", "task", "pmids", "listed", "gold"]
    usual_provider = PUBMED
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


@csrf_exempt  # only until the length is checked, since looking for the token reads the whole body
def new_import(request: SignedInRequest, slug: str, pubmed: bool) -> HttpResponse:
    challenge = organized(request, slug)
    if is_too_large(request):
        context = {"challenge": challenge, "refusal": imports.too_large()}
        return render(request, "organizing/too_large.html", context, status=413)
    return _import_page(request, challenge, pubmed)


@csrf_protect
def _import_page(request: SignedInRequest, challenge: Challenge, pubmed: bool) -> HttpResponse:
    form = (PubMedForm if pubmed else UploadForm)(request, challenge)
    form.fields["provider"].initial = form.usual_provider
    if form.is_valid():
        with refusals_on(form):
            job = imports.request_import(by=on_page(request.user), **form.cleaned_data)
            response = redirect("import", challenge.slug, job.pk)
            return HttpResponseClientRedirect(response.url) if request.headers.get("HX-Request") else response
    context = {
        "challenge": challenge,
        "form": form,
        "pubmed": pubmed,
        "turned_off": pubmed and not settings.EUTILS_URL,
        "max_bytes": settings.MAX_UPLOAD_BYTES,
        "limit": imports.too_large(),
    }
    return render(request, "organizing/new_import.html", context)


def import_report(request: SignedInRequest, slug: str, import_id: int) -> HttpResponse:
    challenge = organized(request, slug)
    job = get_object_or_404(imports.imports_of(challenge), pk=import_id)
    context = {
        "challenge": challenge,
        "job": job,
        "ahead": CorpusImport.objects.filter(state__in=("waiting", "running"), pk__lt=job.pk).count(),
        "dataset": corpora.datasets_of(challenge).filter(slug=job.slug).first(),
    }
    return render(request, "organizing/import.html", context)


@require_POST
def cancel_import(request: SignedInRequest, slug: str, import_id: int) -> HttpResponse:
    job = get_object_or_404(imports.imports_of(organized(request, slug)), pk=import_id)
    imports.cancel_import(job, on_page(request.user))
    return redirect("import", slug, job.pk)


def corpus(request: SignedInRequest, slug: str, corpus_slug: str) -> HttpResponse:
    challenge = organized(request, slug)
    dataset = get_object_or_404(corpora.datasets_of(challenge), slug=corpus_slug)
    history = imports.imports_of(challenge).filter(slug=dataset.slug).defer("pmids")
    first = dataset.corpus.members.filter(position__lt=SAMPLES_SHOWN).order_by("position").select_related("document")
    context = {
        "challenge": challenge,
        "dataset": dataset,
        "job": history.filter(state=CorpusImport.State.DONE).order_by("finished_at").last(),
        "history": history[:IMPORTS_SHOWN],
        "samples": [member.document.served() for member in first],
        "windows": dataset.windows.order_by("slug"),
    }
    return render(request, "organizing/corpus.html", context)


@require_POST
def delete_corpus(request: SignedInRequest, slug: str, corpus_slug: str) -> HttpResponse:
    dataset = get_object_or_404(corpora.datasets_of(organized(request, slug)), slug=corpus_slug)
    with announcing(request, f"The corpus {dataset.slug} is deleted."):
        corpora.delete_corpus(dataset, on_page(request.user))
    return redirect("setup", slug)
