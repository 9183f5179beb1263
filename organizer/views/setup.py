"""Pages for creating a challenge, for editing its settings, phases, organizers and tasks, and for its audit log."""

import re
from datetime import datetime, timedelta

from django.contrib import messages
from django.core.exceptions import PermissionDenied
from django.core.paginator import Paginator
from django.db.models import Q
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.utils import timezone
from django.views.decorators.http import require_POST

from challenges import invitations
from challenges.access import SignedInRequest, is_organizer_of, open_organized_challenge
from challenges.audit import audit_events_visible_to, page_actor
from challenges.models import AuditEvent, Challenge, Phase, Task
from common.form_errors import get_post_data, show_errors_on, show_outcome
from common.templatetags.figures import instant
from documents.models import CorpusImport
from organizer import corpora, imports, setup, tasks
from organizer.forms.base import Form
from organizer.forms.setup import PHASE_KINDS, AuditFilterForm, ChallengeForm, OrganizerForm, PhaseForm
from organizer.forms.tasks import TaskForm
from scheduler.planning.agenda import list_window_statuses

FAILURE_LISTED_FOR = timedelta(days=1)
EVENTS_PER_PAGE = 50
_IMPLIED_BY_ACTION = ("paused", "published")
_ISO_TIME = re.compile(r"\d{4}-\d\d-\d\dT[\d:.]+Z")
_TASK_FLAG_MESSAGES = {
    ("published", True): "The task {} is open to teams.",
    ("published", False): "The task {} is a draft again.",
    ("results_published", True): "The results of {} are published.",
    ("results_published", False): "The results of {} are hidden again.",
}


def render_form(request: SignedInRequest, challenge: Challenge | None, form: Form, **texts: object) -> HttpResponse:
    return render(request, "organizer/form.html", {"challenge": challenge, "form": form, **texts})


def new_challenge(request: SignedInRequest) -> HttpResponse:
    if not setup.may_create_challenges(request.user):
        raise PermissionDenied("Only an organizer can create a challenge. Ask the operator for an invitation.")
    form = ChallengeForm(get_post_data(request))
    form.set_initial(Challenge(timezone=getattr(request.user, "timezone", "") or "UTC"))
    if form.is_valid():
        with show_errors_on(form):
            return redirect("setup", setup.create_challenge(form.cleaned_data, page_actor(request.user)).slug)
    lead = "Next you add its phases, datasets and windows. All but the short name can change later."
    return render_form(request, None, form, title="Create a challenge", lead=lead, verb="Create the challenge")


def overview(request: SignedInRequest, slug: str) -> HttpResponse:
    challenge = open_organized_challenge(request.user, slug)
    jobs = imports.imports_visible_to(request.user, challenge).defer("pmids", "report")
    latest = {job.slug: job for job in jobs.reverse()}
    failed = jobs.filter(state=CorpusImport.State.FAILED, created_at__gt=timezone.now() - FAILURE_LISTED_FOR)
    context = {
        "challenge": challenge,
        "now": timezone.now(),
        "phases": [(phase, PHASE_KINDS[Phase.Kind(phase.kind)]) for phase in challenge.phases.order_by("starts_at")],
        "overlapped": [phase for phase in challenge.phases.filter(published=True) if phase.find_blind_overlaps()],
        "tasks": challenge.tasks.order_by("pk"),
        "task_warnings": [each for task in challenge.tasks.order_by("pk") for each in tasks.find_warnings(task)],
        "datasets": corpora.get_datasets(challenge).order_by("slug"),
        "imports": [job for job in latest.values() if job.unfinished or job in failed],
        "agenda": list_window_statuses(challenge),
        "organizers": challenge.organizers.order_by("email"),
        "invited": setup.get_open_invitations(challenge),
    }
    return render(request, "organizer/setup.html", context)


def edit_settings(request: SignedInRequest, slug: str) -> HttpResponse:
    challenge, form = open_organized_challenge(request.user, slug), ChallengeForm(get_post_data(request))
    form.set_initial(challenge)
    if form.is_valid():
        with show_errors_on(form):
            copy = open_organized_challenge(request.user, slug)  # the page must not show values that were refused
            setup.save_challenge(copy, form.cleaned_data, page_actor(request.user, request.GET))
            messages.success(request, "The settings are saved.")
            return redirect("setup", slug)
    lead = "A new deadline holds for requests not yet sent. A new time zone moves windows that repeat."
    return render_form(request, challenge, form, title="Settings", lead=lead, verb="Save")


def edit_phase(request: SignedInRequest, slug: str, phase_slug: str | None = None) -> HttpResponse:
    challenge = open_organized_challenge(request.user, slug)
    phase = get_object_or_404(challenge.phases, slug=phase_slug) if phase_slug else Phase(challenge=challenge)
    form = PhaseForm(get_post_data(request), challenge)
    form.set_initial(phase)
    if form.is_valid():
        with show_errors_on(form):
            setup.save_phase(phase, form.cleaned_data, page_actor(request.user, request.GET))
            messages.success(request, f"The phase {phase.slug} is saved.")
            return redirect("setup", slug)
    title = f"The phase {phase_slug}" if phase_slug else "Add a phase"
    lead = "Each phase has its own results, which stay hidden until you publish them."
    delete = phase_slug and reverse("delete-phase", args=[slug, phase_slug])
    return render_form(request, challenge, form, title=title, lead=lead, verb="Save the phase", delete=delete)


@require_POST
def publish_phase(request: SignedInRequest, slug: str, phase_slug: str, published: bool) -> HttpResponse:
    phase = get_object_or_404(open_organized_challenge(request.user, slug).phases, slug=phase_slug)
    with show_outcome(request, f"The results of {phase.slug} are {'public' if published else 'blind again'}."):
        setup.publish(phase, published, page_actor(request.user))
    return redirect("setup", slug)


@require_POST
def delete_phase(request: SignedInRequest, slug: str, phase_slug: str) -> HttpResponse:
    phase = get_object_or_404(open_organized_challenge(request.user, slug).phases, slug=phase_slug)
    with show_outcome(request, f"The phase {phase.slug} is deleted."):
        setup.delete_phase(phase, page_actor(request.user))
    return redirect("setup", slug)


def add_organizer(request: SignedInRequest, slug: str) -> HttpResponse:
    challenge, form = open_organized_challenge(request.user, slug), OrganizerForm(get_post_data(request))
    if form.is_valid():
        with show_errors_on(form):
            added = setup.add_organizer(challenge, form.cleaned_data["email"], page_actor(request.user))
            if added.invitation:
                context = {"challenge": challenge, "added": added, "days": invitations.VALID_FOR.days}
                return render(request, "organizer/invited.html", context)
            messages.success(request, f"{added.email} organizes this challenge.")
            return redirect("setup", slug)
    lead = "They can do all that you can in this challenge, and see its blind results."
    return render_form(request, challenge, form, title="Add a co-organizer", lead=lead, verb="Add")


@require_POST
def remove_organizer(request: SignedInRequest, slug: str) -> HttpResponse:
    challenge, form = open_organized_challenge(request.user, slug), OrganizerForm(request.POST)
    email = form.cleaned_data["email"] if form.is_valid() else "That"
    with show_outcome(request, f"{email} is removed."):
        setup.remove_organizer(challenge, email, page_actor(request.user))
    return redirect("setup", slug) if is_organizer_of(request.user, challenge) else redirect("home")


def edit_task(request: SignedInRequest, slug: str, task_slug: str | None = None) -> HttpResponse:
    challenge = open_organized_challenge(request.user, slug)
    task = get_object_or_404(challenge.tasks, slug=task_slug) if task_slug else Task(challenge=challenge)
    form = TaskForm(request, task)
    if form.is_valid():
        with show_errors_on(form):
            tasks.save_task(task, form.get_values(), page_actor(request.user, request.GET))
            messages.success(request, f"The task {task.slug} is saved.")
            return redirect("setup", slug)
    return render(request, "organizer/task.html", {"challenge": challenge, "form": form, "task_slug": task_slug})


@require_POST
def set_task_flag(request: SignedInRequest, slug: str, task_slug: str, name: str, on: bool) -> HttpResponse:
    task = get_object_or_404(open_organized_challenge(request.user, slug).tasks, slug=task_slug)
    with show_outcome(request, _TASK_FLAG_MESSAGES[name, on].format(task.slug)):
        tasks.save_task(task, {name: on}, page_actor(request.user, request.GET))
    return redirect("setup", slug)


@require_POST
def delete_task(request: SignedInRequest, slug: str, task_slug: str) -> HttpResponse:
    task = get_object_or_404(open_organized_challenge(request.user, slug).tasks, slug=task_slug)
    with show_outcome(request, f"The task {task.slug} is deleted."):
        tasks.delete_task(task, page_actor(request.user))
    return redirect("setup", slug)


def _format_value(name: str, value: object) -> str:
    if isinstance(value, list):
        return ", ".join(map(str, value))
    if name.endswith("_at") and isinstance(value, str) and _ISO_TIME.fullmatch(value):
        return str(instant(datetime.fromisoformat(value)))
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return str(value).removesuffix(".0")
    return "none" if value in (None, "") else str(value)


def _format_changes(event: AuditEvent) -> list[tuple[str, str, str]]:
    return [
        (name.removesuffix("_at").replace("_", " "), _format_value(name, old), _format_value(name, new))
        for name, (old, new) in sorted(event.changes.items())
        if name not in _IMPLIED_BY_ACTION
    ]


def audit_log(request: SignedInRequest, slug: str) -> HttpResponse:
    challenge = open_organized_challenge(request.user, slug)
    events = audit_events_visible_to(request.user).filter(challenge=challenge)
    form = AuditFilterForm(request.GET)
    kinds = events.order_by("kind").values_list("kind", flat=True).distinct()
    form.fields["kind"].choices = [("", "anything"), *((kind, kind) for kind in kinds)]  # type: ignore[attr-defined]
    if form.is_valid():
        text = form.cleaned_data.pop("text")
        events = events.filter(**{name: value for name, value in form.cleaned_data.items() if value})
        events = events.filter(Q(subject__icontains=text) | Q(actor__icontains=text) | Q(reason__icontains=text))
    else:
        events = events.none()
    page = Paginator(events, EVENTS_PER_PAGE).get_page(request.GET.get("page"))
    rows = [(each, _format_changes(each)) for each in page]
    return render(request, "organizer/audit.html", {"challenge": challenge, "form": form, "page": page, "rows": rows})
