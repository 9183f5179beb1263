from django.contrib.auth import login
from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from challenges import invitations
from challenges.access import SignedInRequest, challenges_organized_by, open_challenge
from challenges.forms import AccountForm, TeamInvitationForm
from challenges.models import Invitation, Participation, User


def home(request: SignedInRequest) -> HttpResponse:
    organized = list(challenges_organized_by(request.user).order_by("name"))
    joined = list(
        Participation.objects.filter(team__members=request.user)
        .select_related("challenge", "team")
        .order_by("challenge__name", "team__name")
    )
    if len(organized) == 1 and not joined:
        return redirect("dashboard", organized[0].slug)
    if len(joined) == 1 and not organized:
        return redirect("team-dashboard", joined[0].challenge.slug, joined[0].team_id)
    return render(request, "challenges/home.html", {"organized": organized, "joined": joined})


@login_not_required
def accept_invitation(request: HttpRequest, token: str) -> HttpResponse:
    invitation = invitations.open_invitations(token).select_related("team").first()
    if invitation is None:
        return render(request, "challenges/invitation_spent.html", status=404)
    user = request.user if isinstance(request.user, User) else None
    form = None
    if user is None:
        form = AccountForm(request.POST if request.method == "POST" else None, initial={"email": invitation.email})
        form.fields["email"].disabled = bool(invitation.email)
        user = form.save(commit=False) if form.is_valid() else None
    for_another = bool(user and invitation.email and invitation.email != user.email)
    if request.method == "POST" and user and not for_another:
        if not invitations.accept(invitation, user):
            return render(request, "challenges/invitation_spent.html", status=404)
        login(request, user)
        return redirect("home")
    context = {"invitation": invitation, "form": form, "for_another": for_another}
    return render(request, "challenges/invitation.html", context)


def invite_team(request: SignedInRequest, slug: str) -> HttpResponse:
    challenge = open_challenge(challenges_organized_by(request.user), slug)
    form = TeamInvitationForm(request.POST if request.method == "POST" else None, initial=request.GET.dict())
    context: dict[str, object] = {"challenge": challenge, "form": form, "days": invitations.VALID_FOR.days}
    if form.is_valid():
        participation, _ = invitations.enrol_team(challenge, form.cleaned_data["team"])
        context |= {"team": participation.team}
        context |= {"link": invitations.invite(Invitation.Role.MEMBER, team=participation.team)}
    return render(request, "challenges/invite_team.html", context)
