"""Pages for editing a window of scheduled load, with a preview of that load."""

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from challenges.access import SignedInRequest
from challenges.audit import page_actor
from challenges.models import Challenge
from common.form_errors import get_post_data, show_errors_on
from common.templatetags.figures import duration, trimmed
from organizer import windows
from organizer.forms.windows import WindowForm
from organizer.load_preview import LoadPreview, preview_load
from organizer.views.common import get_organized_challenge, read_reason, show_outcome
from scheduler.models import Window
from textmining import charts


def _build_charts(load: LoadPreview, challenge: Challenge) -> list[charts.Chart]:
    if not load.runs:
        return []
    offsets = [trimmed(duration(bar.offset)) for bar in load.first_run]
    note = f"Requests to each server in every {trimmed(duration(load.bar_seconds))}."
    values = {"Requests": [bar.requests for bar in load.first_run]}
    drawn = [charts.columns("run", "The next run", offsets, values, across="From", unit="requests", note=note)]
    if len(load.days) > 1:
        days, values = [f"{each.day:%d %b}" for each in load.days], {"Requests": [each.requests for each in load.days]}
        note = f"Requests to each server. Days are in {challenge.timezone} time."
        drawn.append(charts.columns("days", "By day", days, values, across="Day", unit="requests", note=note))
    return drawn


def edit_window(request: SignedInRequest, slug: str, window_slug: str | None = None) -> HttpResponse:
    challenge = get_organized_challenge(request, slug)
    window = get_object_or_404(windows.get_windows(challenge), slug=window_slug) if window_slug else Window()
    form, load = WindowForm(get_post_data(request), challenge, window), None
    if "preview" in request.POST:
        if "slug" in form.fields:
            form.fields["slug"].required = False
        if form.is_valid():
            with show_errors_on(form):
                load = preview_load(challenge, window, windows.draft_window(challenge, window, form.cleaned_data))
    elif form.is_valid():
        with show_errors_on(form):
            windows.save_window(challenge, window, form.cleaned_data, page_actor(request.user, request.GET))
            messages.success(request, f"The window {window.slug} is saved.")
            return redirect("setup", slug)
    elif window.pk and not form.is_bound:
        load = preview_load(challenge, window, list(window.datasets.all()))
    context = {
        "challenge": challenge,
        "window_slug": window_slug,
        "paused": window.paused,
        "form": form,
        "load": load,
        "charts": _build_charts(load, challenge) if load else [],
    }
    return render(request, "organizer/window.html", context)


@require_POST
def pause(request: SignedInRequest, slug: str, window_slug: str, paused: bool) -> HttpResponse:
    window = get_object_or_404(windows.get_windows(get_organized_challenge(request, slug)), slug=window_slug)
    with show_outcome(request, f"The window {window.slug} {'pauses' if paused else 'resumes'} within a few seconds."):
        windows.pause(window, paused, page_actor(request.user), read_reason(request))
    return redirect("setup", slug)


@require_POST
def delete_window(request: SignedInRequest, slug: str, window_slug: str) -> HttpResponse:
    window = get_object_or_404(windows.get_windows(get_organized_challenge(request, slug)), slug=window_slug)
    with show_outcome(request, f"The window {window.slug} is deleted."):
        windows.delete_window(window, page_actor(request.user))
    return redirect("setup", slug)
