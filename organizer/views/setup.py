"""Creating a challenge, and its set-up page: settings, phases and organizers."""

from datetime import timedelta
from typing import Any

from django import forms
from django.contrib import messages
from django.core.exceptions import PermissionDenied
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.utils import timezone
from django.views.decorators.http import require_POST

from challenges import invitations
from challenges.access import SignedInRequest, organizes
from challenges.audit import on_page
from challenges.models import Challenge, Phase
from common.form_errors import refusals_on, submitted
from common.time_fields import DurationField, InstantField
from common.time_zones import zone_choices
from documents.models import CorpusImport
from organizer import corpora, imports, organizers, setup, tasks
from organizer.views.common import SHORT_NAME, Form, announcing, organized
from scheduler.planning.agenda import agenda

FAILURE_LISTED_FOR = timedelta(days=1)
PHASE_KINDS = {Phase.Kind.PRACTICE: "Practice", Phase.Kind.TEST: "Test", Phase.Kind.POST: "Post-challenge"}


class ChallengeForm(Form):
    name = forms.CharField(max_length=200)
    slug = forms.SlugField(**SHORT_NAME)
    timezone = forms.ChoiceField(
        label="Time zone", choices=zone_choices, help_text="In which you type times, and in which windows repeat."
    )
    description = forms.CharField(
        max_length=2000, required=False, widget=forms.Textarea({"rows": 3}), help_text="Shown to teams that may join."
    )
    deadline = DurationField(help_text="The time that a server has to answer: 0.1 s to 1 h.")
    heartbeat = DurationField(help_text="The time between checks that a server is up: 1 s to 1 h.")
    max_open_requests = forms.IntegerField(
        label="Open requests at most", help_text="For each server. Further requests are skipped, and count against it."
    )
    minimum_recall = forms.FloatField(
        help_text="0 to 1. A server below it is listed but not ranked. Without gold, this is the share of documents "
        "with a verified annotation."
    )
    accepts_teams = forms.BooleanField(
        label="Teams may ask to join", required=False, help_text="Lists the challenge on the home page."
    )


class PhaseForm(Form):
    slug = forms.SlugField(**SHORT_NAME)
    kind = forms.ChoiceField(choices=list(PHASE_KINDS.items()))

    def __init__(self, data: Any, challenge: Challenge) -> None:
        super().__init__(data)
        zone, no_end = challenge.zone, "Left empty: never. Windows run only within their phase."
        self.fields["starts_at"] = InstantField(zone, "Starts", required=False, help_text="Left empty: now.")
        self.fields["ends_at"] = InstantField(zone, "Ends", closing=True, required=False, help_text=no_end)


class OrganizerForm(Form):
    email = forms.EmailField(label="E-mail address", max_length=254)


def _form_page(request: SignedInRequest, challenge: Challenge | None, form: Form, **words: object) -> HttpResponse:
    return render(request, "organizing/form.html", {"challenge": challenge, "form": form, **words})


def new_challenge(request: SignedInRequest) -> HttpResponse:
    if not setup.may_create_challenges(request.user):
        raise PermissionDenied("Only an organizer can create a challenge. Ask the operator for an invitation.")
    form = ChallengeForm(submitted(request))
    form.show(Challenge(timezone=getattr(request.user, "timezone", "") or "UTC"))
    if form.is_valid():
        with refusals_on(form):
            return redirect("setup", setup.create_challenge(form.cleaned_data, on_page(request.user)).slug)
    lead = "Next you add its phases, corpora and windows. All but the short name can change later."
    return _form_page(request, None, form, title="Create a challenge", lead=lead, verb="Create the challenge")


def _failed_lately(job: CorpusImport) -> bool:
    return job.state == CorpusImport.State.FAILED and timezone.now() - job.created_at < FAILURE_LISTED_FOR


def overview(request: SignedInRequest, slug: str) -> HttpResponse:
    challenge = organized(request, slug)
    latest = {
        job.slug: job for job in imports.imports_visible_to(request.user, challenge).defer("pmids", "report").reverse()
    }
    context = {
        "challenge": challenge,
        "now": timezone.now(),
        "phases": [(phase, PHASE_KINDS[Phase.Kind(phase.kind)]) for phase in challenge.phases.order_by("starts_at")],
        "overlapped": [phase for phase in challenge.phases.filter(published=True) if phase.find_blind_overlaps()],
        "tasks": challenge.tasks.order_by("pk"),
        "doubts": [doubt for task in challenge.tasks.order_by("pk") for doubt in tasks.doubts_about(task)],
        "datasets": corpora.datasets_of(challenge).order_by("slug"),
        "imports": [job for job in latest.values() if job.unfinished or _failed_lately(job)],
        "agenda": agenda(challenge),
        "organizers": challenge.organizers.order_by("email"),
        "invited": organizers.open_invitations(challenge),
    }
    return render(request, "organizing/setup.html", context)


def edit_settings(request: SignedInRequest, slug: str) -> HttpResponse:
    challenge, form = organized(request, slug), ChallengeForm(submitted(request))
    form.show(challenge)
    if form.is_valid():
        with refusals_on(form):
            setup.save_challenge(organized(request, slug), form.cleaned_data, on_page(request.user, request.GET))
            messages.success(request, "The settings are saved.")
            return redirect("setup", slug)
    lead = "A new deadline holds for requests not yet sent. A new time zone moves windows that repeat."
    return _form_page(request, challenge, form, title="Settings", lead=lead, verb="Save")


def edit_phase(request: SignedInRequest, slug: str, phase_slug: str | None = None) -> HttpResponse:
    challenge = organized(request, slug)
    phase = get_object_or_404(challenge.phases, slug=phase_slug) if phase_slug else Phase(challenge=challenge)
    form = PhaseForm(submitted(request), challenge)
    form.show(phase)
    if form.is_valid():
        with refusals_on(form):
            setup.save_phase(phase, form.cleaned_data, on_page(request.user, request.GET))
            messages.success(request, f"The phase {phase.slug} is saved.")
            return redirect("setup", slug)
    title = f"The phase {phase_slug}" if phase_slug else "Add a phase"
    lead = "Each phase has its own results, which stay blind until you publish them."
    delete = phase_slug and reverse("delete-phase", args=[slug, phase_slug])
    return _form_page(request, challenge, form, title=title, lead=lead, verb="Save the phase", delete=delete)


@require_POST
def publish(request: SignedInRequest, slug: str, phase_slug: str, published: bool) -> HttpResponse:
    phase = get_object_or_404(organized(request, slug).phases, slug=phase_slug)
    with announcing(request, f"The results of {phase.slug} are {'public' if published else 'blind again'}."):
        setup.publish(phase, published, on_page(request.user))
    return redirect("setup", slug)


@require_POST
def delete_phase(request: SignedInRequest, slug: str, phase_slug: str) -> HttpResponse:
    phase = get_object_or_404(organized(request, slug).phases, slug=phase_slug)
    with announcing(request, f"The phase {phase.slug} is deleted."):
        setup.delete_phase(phase, on_page(request.user))
    return redirect("setup", slug)


def add_organizer(request: SignedInRequest, slug: str) -> HttpResponse:
    challenge, form = organized(request, slug), OrganizerForm(submitted(request))
    if form.is_valid():
        added = organizers.add_organizer(challenge, form.cleaned_data["email"], on_page(request.user))
        if added.invitation:
            context = {"challenge": challenge, "added": added, "days": invitations.VALID_FOR.days}
            return render(request, "organizing/invited.html", context)
        messages.success(request, f"{added.email} organizes this challenge.")
        return redirect("setup", slug)
    lead = "They can do all that you can in this challenge, and see its blind results."
    return _form_page(request, challenge, form, title="Add a co-organizer", lead=lead, verb="Add")


@require_POST
def remove_organizer(request: SignedInRequest, slug: str) -> HttpResponse:
    challenge, form = organized(request, slug), OrganizerForm(request.POST)
    email = form.cleaned_data["email"] if form.is_valid() else "That"
    with announcing(request, f"{email} is removed."):
        organizers.remove_organizer(challenge, email, on_page(request.user))
    return redirect("setup", slug) if organizes(request.user, challenge) else redirect("home")
