"""Pages for a challenge's schedule: windows of load and their preview, maintenance and excluded periods."""

from collections import Counter
from datetime import date

from django.contrib import messages
from django.core.exceptions import PermissionDenied
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils import timezone
from django.views.decorators.http import require_POST

from challenges.access import (
    SignedInRequest,
    challenges_visible_to,
    is_organizer_of,
    open_challenge,
    open_organized_challenge,
)
from challenges.audit import page_actor
from challenges.models import Challenge
from common.form_errors import get_post_data, read_reason, show_errors_on, show_outcome
from common.templatetags.figures import format_duration, trim_zeros
from evaluation.performance.declared_periods import list_declarations
from organizer import periods, windows
from organizer.forms.setup import DeclaredPeriodForm, WindowForm
from organizer.load_preview import LoadPreview, preview_load
from scheduler.models import Gap, Window
from servers.access import open_entry
from textmining.charts.chart import Chart
from textmining.charts.series import build_column_chart

_DECLARED_MESSAGES = {
    Gap.Reason.MAINTENANCE: "The maintenance is declared.",
    Gap.Reason.VOIDED: "The period is excluded. The results are being recomputed.",
}


def _build_charts(load: LoadPreview, challenge: Challenge) -> list[Chart]:
    if not load.runs:
        return []
    offsets = [trim_zeros(format_duration(bar.offset)) for bar in load.first_run]
    note = f"Requests to each server in every {trim_zeros(format_duration(load.bar_seconds))}."
    values = {"Requests": [bar.requests for bar in load.first_run]}
    result = [build_column_chart("run", "The next repeat", offsets, values, across="From", unit="requests", note=note)]
    if len(load.days) > 1:
        days, values = [f"{each.day:%d %b}" for each in load.days], {"Requests": [each.requests for each in load.days]}
        note = f"Requests to each server. Days are in {challenge.timezone} time."
        result.append(build_column_chart("days", "By day", days, values, across="Day", unit="requests", note=note))
    return result


def edit_window(request: SignedInRequest, slug: str, window_slug: str | None = None) -> HttpResponse:
    challenge = open_organized_challenge(request.user, slug)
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
def pause_window(request: SignedInRequest, slug: str, window_slug: str, paused: bool) -> HttpResponse:
    window = get_object_or_404(windows.get_windows(open_organized_challenge(request.user, slug)), slug=window_slug)
    with show_outcome(request, f"The window {window.slug} {'pauses' if paused else 'resumes'} within a few seconds."):
        windows.pause(window, paused, page_actor(request.user), read_reason(request))
    return redirect("setup", slug)


@require_POST
def delete_window(request: SignedInRequest, slug: str, window_slug: str) -> HttpResponse:
    window = get_object_or_404(windows.get_windows(open_organized_challenge(request.user, slug)), slug=window_slug)
    with show_outcome(request, f"The window {window.slug} is deleted."):
        windows.delete_window(window, page_actor(request.user))
    return redirect("setup", slug)


def planned_load(request: SignedInRequest, slug: str, entry_id: int) -> HttpResponse:
    """Show a team how many requests are planned for its server, since each may cost it money."""
    entry = open_entry(request.user, slug, entry_id)
    loads, by_day = [], Counter[date]()
    for window in windows.get_windows(entry.challenge).filter(paused=False).order_by("starts_at"):
        datasets = list(window.datasets.all())
        if datasets and (load := preview_load(entry.challenge, window, datasets)).requests:
            loads.append((window, load))
            by_day.update({each.day: each.requests for each in load.days})
    day, most = by_day.most_common(1)[0] if by_day else (None, 0)
    context = {"windows": loads, "busiest_day": day, "most": most, "limit": entry.server.daily_limit}
    return render(request, "organizer/planned_load.html", context)


def list_periods(request: SignedInRequest, slug: str) -> HttpResponse:
    """List the declared periods. Teams may read the list too, because a declaration changes their metrics."""
    challenge = open_challenge(challenges_visible_to(request.user), slug)
    context = {"challenge": challenge, "gaps": list_declarations(challenge), "now": timezone.now()}
    if not is_organizer_of(request.user, challenge):
        if request.method == "POST":
            raise PermissionDenied("Only an organizer can declare maintenance or exclude a period.")
        return render(request, "organizer/periods.html", context)
    posted_kind = request.POST.get("kind")
    initial = {"starts_at": request.GET.get("starts"), "ends_at": request.GET.get("ends")}
    by_kind = {
        kind.value: DeclaredPeriodForm(
            request.POST if kind == posted_kind else None, challenge, kind, initial if kind == Gap.Reason.VOIDED else {}
        )
        for kind in periods.KINDS
    }
    if posted_kind in by_kind and (form := by_kind[posted_kind]).is_valid():
        with show_errors_on(form):
            periods.declare(challenge, posted_kind, by=page_actor(request.user, request.GET), **form.cleaned_data)
            messages.success(request, _DECLARED_MESSAGES[Gap.Reason(posted_kind)])
            return redirect("periods", slug)
    return render(request, "organizer/periods.html", context | {"forms": by_kind})


@require_POST
def end_period(request: SignedInRequest, slug: str, gap_id: int) -> HttpResponse:
    gap = get_object_or_404(list_declarations(open_organized_challenge(request.user, slug)), pk=gap_id)
    with show_outcome(request, "The maintenance has ended."):
        periods.end(gap, page_actor(request.user), read_reason(request))
    return redirect("periods", slug)


@require_POST
def withdraw_period(request: SignedInRequest, slug: str, gap_id: int) -> HttpResponse:
    gap = get_object_or_404(list_declarations(open_organized_challenge(request.user, slug)), pk=gap_id)
    with show_outcome(request, "It is withdrawn, and counts again."):
        periods.withdraw(gap, page_actor(request.user, request.GET), read_reason(request))
    return redirect("periods", slug)
