"""The page of the annotation editor."""

from django.core.exceptions import ValidationError
from django.http import Http404, HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django.views.decorators.csrf import ensure_csrf_cookie
from django.views.decorators.http import require_safe

from challenges.access import SignedInRequest
from curation.annotations.suggestions import has_suggestions
from curation.editor import documents, search


@require_safe
@ensure_csrf_cookie
def editor(request: SignedInRequest, workspace_id: int) -> HttpResponse:
    user = request.user
    workspace = documents.get_workspace_or_404(user, workspace_id)
    project = workspace.round.project
    asked = request.GET.get("document", "").strip()
    try:
        number = search.find_document_numbers(project, asked)[0] if asked.isprintable() and asked else None
    except ValidationError:
        raise Http404 from None
    settings = {
        "api": reverse("api-editor-progress", args=[workspace.pk]).removesuffix("progress/"),
        # The time tells this project from one with the same id in an earlier installation at this address.
        "owner": f"{user.pk}:{workspace.pk}:{project.created_at.timestamp():.0f}",
        "login": f"{reverse('login')}?next={request.path}",
        "number": number or search.find_starting_document(workspace),
        "documents": project.size,
        "types": [{"id": str(each.pk), "name": each.name, "colour": each.colour} for each in project.classes.all()],
        "fields": [{"id": str(x.pk), "name": x.name, "identifier": x.identifier} for x in project.extra_fields.all()],
        "nesting": project.nesting,
        "parts_of_words": project.partial_words,
    }
    context = {"editor": settings, "workspace": workspace, "round": workspace.round, "project": project}
    return render(request, "curation/editor.html", context | {"suggests": has_suggestions(workspace)})
