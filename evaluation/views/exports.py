"""The page that asks which rows to export. With `table`, it answers with the file."""

from django.http import HttpResponseBase
from django.shortcuts import render

from challenges.access import SignedInRequest
from evaluation.access import Reader
from evaluation.forms.export import ExportForm


def export(request: SignedInRequest, slug: str) -> HttpResponseBase:
    reader = Reader.taking_part(request.user, slug)
    form = ExportForm({"table": "requests", **request.GET.dict()}, reader)
    if "table" in request.GET and form.is_valid():
        return form.file()
    context = {"challenge": reader.challenge, "reader": reader, "form": form}
    return render(request, "evaluation/export.html", context, status=200 if form.is_valid() else 400)
