"""The page for declaring maintenance and for excluding a past period from the metrics."""

from django.contrib import messages
from django.core.exceptions import PermissionDenied
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils import timezone
from django.views.decorators.http import require_POST

from challenges.access import SignedInRequest, challenges_visible_to, is_organizer_of, open_challenge
from challenges.audit import page_actor
from common.form_errors import show_errors_on
from evaluation.performance.declared_periods import list_declarations
from organizer import periods
from organizer.forms.setup import DeclaredPeriodForm
from organizer.views.common import get_organized_challenge, read_reason, show_outcome
from scheduler.models import Gap

_DONE = {
    Gap.Reason.MAINTENANCE: "The maintenance is declared.",
    Gap.Reason.VOIDED: "The period is void. The figures are being recounted.",
}


def overview(request: SignedInRequest, slug: str) -> HttpResponse:
    """List the declared periods. Teams may read the list too, because a declaration changes their metrics."""
    challenge = open_challenge(challenges_visible_to(request.user), slug)
    context = {"challenge": challenge, "gaps": list_declarations(challenge), "now": timezone.now()}
    if not is_organizer_of(request.user, challenge):
        if request.method == "POST":
            raise PermissionDenied("Only an organizer can declare maintenance or void a period.")
        return render(request, "organizer/periods.html", context)
    sent = request.POST.get("kind")
    initial = {"starts_at": request.GET.get("starts"), "ends_at": request.GET.get("ends")}
    by_kind = {
        kind.value: DeclaredPeriodForm(
            request.POST if kind == sent else None, challenge, kind, initial if kind == Gap.Reason.VOIDED else {}
        )
        for kind in periods.KINDS
    }
    if sent in by_kind and (form := by_kind[sent]).is_valid():
        with show_errors_on(form):
            periods.declare(challenge, sent, by=page_actor(request.user, request.GET), **form.cleaned_data)
            messages.success(request, _DONE[Gap.Reason(sent)])
            return redirect("periods", slug)
    return render(request, "organizer/periods.html", context | {"forms": by_kind})


@require_POST
def end(request: SignedInRequest, slug: str, gap_id: int) -> HttpResponse:
    gap = get_object_or_404(list_declarations(get_organized_challenge(request, slug)), pk=gap_id)
    with show_outcome(request, "The maintenance has ended."):
        periods.end(gap, page_actor(request.user), read_reason(request))
    return redirect("periods", slug)


@require_POST
def withdraw(request: SignedInRequest, slug: str, gap_id: int) -> HttpResponse:
    gap = get_object_or_404(list_declarations(get_organized_challenge(request, slug)), pk=gap_id)
    with show_outcome(request, "It is withdrawn, and counts again."):
        periods.withdraw(gap, page_actor(request.user, request.GET), read_reason(request))
    return redirect("periods", slug)
