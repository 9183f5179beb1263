"""The home page, a challenge's front page and terms, and the pages for a user's account, invitations and teams."""

from typing import Any

from allauth.account import views as allauth
from django.contrib import messages
from django.contrib.auth import login
from django.contrib.auth.decorators import login_not_required
from django.db import transaction
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.utils import timezone
from django.views.decorators.http import require_POST

from challenges import api_tokens, audit, forms, invitations, mail, teams, terms, webhooks
from challenges.access import (
    SignedInRequest,
    challenges_organized_by,
    challenges_to_join,
    challenges_with_public_results,
    is_organizer_of,
    open_challenge,
    open_organized_challenge,
    tasks_visible_to,
)
from challenges.front_page import build_front_page, challenges_with_front_page
from challenges.models import Challenge, Participation, Task, Team, User, Webhook
from common.form_errors import get_post_data, show_errors_on, show_outcome


def _has_ended(challenge: Challenge) -> bool:
    ends = [phase.ends_at for phase in challenge.phases.all()]
    return bool(ends) and all(end and end <= timezone.now() for end in ends)


@login_not_required
def home(request: HttpRequest, shortcut: bool = False) -> HttpResponse:
    """List the challenges. With `shortcut`, a user who has only one current dashboard is sent straight to it."""
    to_join = challenges_to_join().prefetch_related("phases")
    context: dict[str, object] = {
        "to_join": to_join,
        "other_public": Challenge.objects.filter(public=True).exclude(pk__in=to_join).order_by("-created_at"),
        "published": challenges_with_public_results().order_by("-created_at"),
        "ranked": Task.objects.filter(published=True, results_published=True).order_by("-pk").select_related(),
    }
    if isinstance(user := request.user, User):
        organized = list(challenges_organized_by(user).order_by("name").prefetch_related("phases"))
        joined = list(
            Participation.objects.filter(team__members=user)
            .select_related("challenge", "team")
            .prefetch_related("challenge__phases")
            .order_by("challenge__name", "team__name")
        )
        current = [each for each in organized if not _has_ended(each)] or organized
        if shortcut and len(current) == 1 and not joined:
            return redirect("dashboard", current[0].slug)
        if shortcut and len(joined) == 1 and joined[0].approved_at and not organized:
            return redirect("team-dashboard", joined[0].challenge.slug, joined[0].team_id)
        context |= {
            "organized": organized,
            "joined": joined,
            "teams": user.teams.order_by("name").prefetch_related("members"),
            "to_join": to_join.exclude(pk__in=[each.pk for each in organized] + [each.challenge_id for each in joined]),
        }
    return render(request, "challenges/home.html", context)


@login_not_required
def front_page(request: HttpRequest, slug: str) -> HttpResponse:
    challenge = open_challenge(challenges_with_front_page(request.user), slug)
    page = build_front_page(request.user, challenge)
    context = {
        "challenge": challenge,
        "page": page,
        "now": timezone.now(),
        "has_rankings": any(task.results_published for task in page.tasks),
    }
    if isinstance(user := request.user, User):
        context |= {
            "organizes": is_organizer_of(user, challenge),
            "joined": challenge.participations.filter(team__members=user).select_related("team"),
            "open_tasks": tasks_visible_to(user).filter(challenge=challenge),
        }
    return render(request, "challenges/front_page.html", context)


@login_not_required
def terms_page(request: HttpRequest, slug: str) -> HttpResponse:
    challenge = open_challenge(challenges_with_front_page(request.user), slug)
    if not challenge.terms:
        raise Http404
    context = {"challenge": challenge, "version": terms.hash_terms(challenge.terms)}
    if isinstance(user := request.user, User):
        context |= {
            "may_accept": terms.may_accept(user, challenge),
            "teams": terms.teams_yet_to_accept(user.teams.all(), challenge),
            "acceptances": terms.acceptances_visible_to(user, challenge),
        }
        if is_organizer_of(user, challenge):
            context["missing"] = terms.teams_yet_to_accept(Team.objects.all(), challenge)
    return render(request, "challenges/terms.html", context)


@require_POST
def accept_terms(request: SignedInRequest, slug: str) -> HttpResponse:
    challenge = open_challenge(challenges_with_front_page(request.user), slug)
    with show_outcome(request, "You have accepted the terms."):
        terms.accept(challenge, request.POST.get("version", ""), audit.page_actor(request.user))
    return redirect("terms" if challenge.terms else "front-page", slug)


@login_not_required
def accept_invitation(request: HttpRequest, token: str) -> HttpResponse:
    invitation = invitations.find_by_token(token).select_related("team").first()
    if invitation is None:
        return render(request, "challenges/invitation_spent.html", status=404)
    user = request.user if isinstance(request.user, User) else None
    form = None
    if user is None:
        form = forms.AccountForm(get_post_data(request), invitation)
        user = form.save(commit=False) if form.is_valid() else None
    for_another = bool(user and not invitations.is_for(invitation, user))
    if request.method == "POST" and user and not for_another:
        with show_outcome(request):
            if not invitations.accept(invitation, user):
                return render(request, "challenges/invitation_spent.html", status=404)
            login(request, user)
            return redirect("home")
    context = {"invitation": invitation, "form": form, "for_another": for_another}
    return render(request, "challenges/invitation.html", context)


@login_not_required
def request_reset(request: HttpRequest) -> Any:
    if not mail.is_set_up():
        return render(request, "account/password_reset_by_hand.html")
    return allauth.password_reset(request)


def profile(request: SignedInRequest) -> HttpResponse:
    form = forms.ProfileForm(get_post_data(request), instance=request.user)
    if form.is_valid():
        form.save()
        messages.success(request, "Your time zone is saved.")
        return redirect("account")
    return render(request, "account/profile.html", {"form": form})


def list_tokens(request: SignedInRequest) -> HttpResponse:
    form, secret = forms.TokenForm(get_post_data(request)), ""
    if form.is_valid():
        with show_errors_on(form):
            _, secret = api_tokens.make_token(request.user, form.cleaned_data["name"])
            form = forms.TokenForm()
    context = {"form": form, "secret": secret, "tokens": request.user.api_tokens.order_by("-pk")}
    return render(request, "account/tokens.html", context)


@require_POST
def revoke_token(request: SignedInRequest, token_id: int) -> HttpResponse:
    token = get_object_or_404(request.user.api_tokens, pk=token_id)
    token.delete()
    messages.success(request, f"The token {token.name} is revoked.")
    return redirect("api-tokens")


def _get_own_team(request: SignedInRequest, team_id: int) -> Team:
    return get_object_or_404(request.user.teams, pk=team_id)


def _find_shown_challenge(request: SignedInRequest, team: Team) -> Challenge | None:
    """Return the challenge whose tabs a team's page has: the one that the user came from, or the team's only one."""
    admitted = Challenge.objects.filter(participations__in=teams.get_approved_participations(team))
    return next((each for each in admitted if len(admitted) == 1 or each.slug == request.GET.get("challenge")), None)


def new_team(request: SignedInRequest) -> HttpResponse:
    form = forms.TeamForm(get_post_data(request))
    if form.is_valid():
        with show_errors_on(form):
            return redirect("team", teams.make_team(form.cleaned_data["name"], request.user).pk)
    return render(request, "challenges/team_name.html", {"form": form})


def rename_team(request: SignedInRequest, team_id: int) -> HttpResponse:
    team = _get_own_team(request, team_id)
    form = forms.TeamForm(get_post_data(request), initial={"name": team.name})
    if form.is_valid():
        with show_errors_on(form):
            teams.rename(team, form.cleaned_data["name"], request.user)
            return redirect("team", team.pk)
    return render(request, "challenges/team_name.html", {"form": form, "team": team})


def team_page(request: SignedInRequest, team_id: int) -> HttpResponse:
    team = _get_own_team(request, team_id)
    form, invitation_context = forms.ColleagueForm(get_post_data(request)), {}
    if form.is_valid():
        with show_errors_on(form):
            email = form.cleaned_data["email"]
            if not (link := teams.invite_colleague(team, email, request.user)):
                messages.success(request, f"An invitation is on its way to {email}.")
                return redirect("team", team.pk)
            form, invitation_context = forms.ColleagueForm(), {"link": link, "invited": email}
    participations = list(team.participations.select_related("challenge").order_by("challenge__name"))
    context = {
        "team": team,
        "form": form,
        "members": team.members.order_by("email"),
        "invitations": invitations.get_pending().filter(team=team).order_by("-pk"),
        "participations": participations,
        "admitted": any(each.approved_at for each in participations),
        "challenge": _find_shown_challenge(request, team),
        "to_join": challenges_to_join().exclude(participations__team=team),
    }
    return render(request, "challenges/team.html", context | invitation_context)


@require_POST
def remove_member(request: SignedInRequest, team_id: int, user_id: int) -> HttpResponse:
    team = _get_own_team(request, team_id)
    member = get_object_or_404(team.members, pk=user_id)
    with show_outcome(request):
        teams.remove_member(team, member)
        if member == request.user:
            messages.success(request, f"You have left {team.name}.")
            return redirect("challenges")
        messages.success(request, f"{member.email} is removed. Rotate any server keys that they have seen.")
    return redirect("team", team.pk)


@require_POST
def revoke_invitation(request: SignedInRequest, team_id: int, invitation_id: int) -> HttpResponse:
    get_object_or_404(invitations.get_pending(), team=_get_own_team(request, team_id), pk=invitation_id).delete()
    messages.success(request, "The invitation is revoked.")
    return redirect("team", team_id)


def _redirect_to_alerts(request: SignedInRequest, team_id: int) -> HttpResponse:
    return redirect(reverse("team-alerts", args=[team_id], query=request.GET))


def team_alerts(request: SignedInRequest, team_id: int) -> HttpResponse:
    team, form = _get_own_team(request, team_id), forms.WebhookForm(get_post_data(request))
    if form.is_valid():
        with show_errors_on(form):
            webhooks.save_url(team, form.cleaned_data["url"])
            messages.success(request, "The webhook is saved. Send a test message to check it.")
            return _redirect_to_alerts(request, team_id)
    webhook = Webhook.objects.filter(team=team).first()
    context = {"team": team, "form": form, "webhook": webhook, "challenge": _find_shown_challenge(request, team)}
    return render(request, "challenges/alerts.html", context)


@require_POST
def send_test_message(request: SignedInRequest, team_id: int) -> HttpResponse:
    webhook = get_object_or_404(Webhook, team=_get_own_team(request, team_id))
    with show_outcome(request, "The test message is delivered."):
        webhooks.send_test(webhook)
    return _redirect_to_alerts(request, team_id)


@require_POST
def remove_webhook(request: SignedInRequest, team_id: int) -> HttpResponse:
    Webhook.objects.filter(team=_get_own_team(request, team_id)).delete()
    messages.success(request, "The webhook is removed.")
    return _redirect_to_alerts(request, team_id)


def join_challenge(request: SignedInRequest, slug: str) -> HttpResponse:
    challenge = open_challenge(challenges_to_join(), slug)
    form = forms.JoinForm(get_post_data(request), request.user, challenge, request.GET.get("team"))
    if form.is_valid():
        with show_errors_on(form), transaction.atomic():
            team = form.cleaned_data.get("team") or teams.make_team(form.cleaned_data["name"], request.user)
            teams.ask_to_join(team, challenge, audit.page_actor(request.user))
            messages.success(request, "The organizers have your request. Meanwhile you can invite your colleagues.")
            return redirect("team", team.pk)
    return render(request, "challenges/join.html", {"form": form, "wanted": challenge})


@require_POST
def withdraw_request(request: SignedInRequest, team_id: int, slug: str) -> HttpResponse:
    participation = get_object_or_404(_get_own_team(request, team_id).participations, challenge__slug=slug)
    with show_outcome(request, "The request is withdrawn."):
        teams.withdraw(participation, audit.page_actor(request.user))
    return redirect("team", team_id)


def invite_team(request: SignedInRequest, slug: str) -> HttpResponse:
    challenge = open_organized_challenge(request.user, slug)
    form = forms.TeamInvitationForm(get_post_data(request), initial=request.GET.dict())
    context: dict[str, object] = {"challenge": challenge, "form": form, "days": invitations.VALID_FOR.days}
    if form.is_valid():
        with show_errors_on(form):
            name, by = form.cleaned_data["team"], audit.page_actor(request.user)
            context["team"], context["link"] = teams.invite_team(challenge, name, by)
    return render(request, "challenges/invite_team.html", context)
