"""Pages for approving teams, servers and entity types, and for entering a server for a team."""

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from challenges import invitations
from challenges.access import SignedInRequest, open_organized_challenge
from challenges.audit import page_actor
from challenges.models import Participation
from common.form_errors import get_post_data, read_reason, show_errors_on, show_outcome
from organizer import entries
from organizer.forms.setup import EntryForm
from servers import admissions, registry
from servers.models import Entry

_PAST_TENSE = {"approve": "approved", "decline": "declined", "suspend": "suspended", "reinstate": "reinstated"}


def overview(request: SignedInRequest, slug: str) -> HttpResponse:
    challenge = open_organized_challenge(request.user, slug)
    teams = challenge.participations.select_related("team").prefetch_related("team__members").order_by("team__name")
    entered = list(challenge.entries.select_related("server__team").order_by("server__name"))
    versions = registry.get_current_versions([entry.server_id for entry in entered])
    team_rows = [(admissions.get_approval_status(each), each) for each in teams]
    server_rows = [(admissions.get_approval_status(each), each, versions[each.server_id]) for each in entered]
    context = {
        "challenge": challenge,
        "teams": sorted(team_rows, key=lambda row: admissions.APPROVAL_STATUSES.index(row[0])),
        "servers": sorted(server_rows, key=lambda row: admissions.APPROVAL_STATUSES.index(row[0])),
        "types": admissions.find_proposed_types(challenge).filter(accepted=False).select_related("proposed_by"),
    }
    return render(request, "organizer/admissions.html", context)


def _decide(request: SignedInRequest, row: Participation | Entry, name: str, decision: str) -> HttpResponse:
    with show_outcome(request, f"{name} is {_PAST_TENSE[decision]}."):
        entries.decide(row, decision, page_actor(request.user), read_reason(request))
    return redirect("admissions", row.challenge.slug)


@require_POST
def decide_on_team(request: SignedInRequest, slug: str, team_id: int, decision: str) -> HttpResponse:
    participation = get_object_or_404(open_organized_challenge(request.user, slug).participations, team=team_id)
    return _decide(request, participation, f"The team {participation.team.name}", decision)


@require_POST
def decide_on_server(request: SignedInRequest, slug: str, entry_id: int, decision: str) -> HttpResponse:
    entry = get_object_or_404(open_organized_challenge(request.user, slug).entries, pk=entry_id)
    return _decide(request, entry, f"The server {entry.server.name}", decision)


@require_POST
def accept_type(request: SignedInRequest, slug: str, name: str) -> HttpResponse:
    challenge = open_organized_challenge(request.user, slug)
    proposed = get_object_or_404(admissions.find_proposed_types(challenge), name=name)
    with show_outcome(request, f"{proposed.name} is offered to every team."):
        admissions.accept_type(challenge, proposed.name, page_actor(request.user))
    return redirect("admissions", slug)


def enter_server(request: SignedInRequest, slug: str) -> HttpResponse:
    challenge, form = open_organized_challenge(request.user, slug), EntryForm(get_post_data(request), None)
    if form.is_valid():
        with show_errors_on(form):
            values = form.cleaned_data
            entered = entries.enter_new_server(challenge, values["team"], values, page_actor(request.user))
            context = {"challenge": challenge, "entered": entered, "days": invitations.VALID_FOR.days}
            return render(request, "organizer/entered.html", context)
    return render(request, "organizer/server.html", {"challenge": challenge, "form": form})


def edit_server(request: SignedInRequest, slug: str, entry_id: int) -> HttpResponse:
    challenge = open_organized_challenge(request.user, slug)
    entry = get_object_or_404(challenge.entries, pk=entry_id)
    form, name = EntryForm(get_post_data(request), entry), entry.server.name
    if form.is_valid():
        with show_errors_on(form):
            entries.update_server(entry, form.cleaned_data, page_actor(request.user))
            messages.success(request, f"The server {entry.server.name} is saved.")
            return redirect("admissions", slug)
    return render(request, "organizer/server.html", {"challenge": challenge, "form": form, "name": name})
