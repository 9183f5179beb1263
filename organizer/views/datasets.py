"""A corpus as its task uses it: its settings, and correcting its gold."""

from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from challenges.access import SignedInRequest
from challenges.audit import on_page
from common.form_errors import refusals_on, submitted
from documents.models import Dataset
from organizer import class_maps, corpora
from organizer.views.common import Form, organized
from textmining.scoring.options import OPTIONS_OF


class ClassesField(forms.CharField):
    widget = forms.Textarea({"rows": 5, "placeholder": "SYSTEMATIC, TRIVIAL = CHEMICAL"})

    def prepare_value(self, value: Any) -> Any:
        return class_maps.written(value) if isinstance(value, dict) else value

    def clean(self, value: Any) -> dict[str, str]:
        return class_maps.read_classes(super().clean(value))


class SettingsForm(Form):
    split = forms.ChoiceField(label="Set", choices=Dataset.Split.choices)
    blinded = forms.BooleanField(
        required=False, help_text="Teams never get its gold, and get its texts only from the task's date for that."
    )
    classes = ClassesField(
        label="Classes and their entity types",
        required=False,
        max_length=50_000,
        help_text="A line for each entity type. * stands for every other class. A class left out is its own type.",
    )
    without_vocabulary = forms.BooleanField(label="Remove the vocabulary", required=False)


def edit_settings(request: SignedInRequest, slug: str, corpus_slug: str) -> HttpResponse:
    challenge, form = organized(request, slug), SettingsForm(submitted(request))
    dataset = get_object_or_404(corpora.datasets_of(challenge), slug=corpus_slug)
    form.show(dataset)
    if "type_map" not in OPTIONS_OF[dataset.task.kind]:
        del form.fields["classes"]
    if dataset.vocabulary_id is None:
        del form.fields["without_vocabulary"]
    if form.is_valid():
        with refusals_on(form):
            values = dict(form.cleaned_data)
            removed = {"vocabulary": None} if values.pop("without_vocabulary", False) else {}
            corpora.save_settings(dataset, values | removed, on_page(request.user, request.GET))
            messages.success(request, f"The corpus {dataset.slug} is saved.")
            return redirect("corpus", slug, corpus_slug)
    words = {"title": f"Settings of {corpus_slug}", "lead": "New classes score its runs and servers again."}
    return render(request, "organizing/form.html", {"challenge": challenge, "form": form, "verb": "Save", **words})
