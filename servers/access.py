"""Decides who may see or change a server."""

from django.core.exceptions import PermissionDenied
from django.db.models import Q, QuerySet
from django.shortcuts import get_object_or_404

from challenges.access import challenges_organized_by, challenges_visible_to, is_member, open_challenge
from challenges.models import Team, User
from servers.models import Entry


def entries_visible_to(user: User) -> QuerySet[Entry]:
    return Entry.objects.filter(Q(server__team__in=user.teams.all()) | Q(challenge__in=challenges_organized_by(user)))


def open_entry(user: User, slug: str, entry_id: int) -> Entry:
    challenge = open_challenge(challenges_visible_to(user), slug)
    visible = entries_visible_to(user).select_related("challenge", "server__team")
    return get_object_or_404(visible, challenge=challenge, pk=entry_id)


def require_member(user: User, team: Team) -> None:
    if not is_member(user, team):
        raise PermissionDenied("Only the team's members can do this.")


def open_own_entry(user: User, slug: str, entry_id: int) -> Entry:
    """Return the entry if the user is in its team. Organizers may not see its keys, edit it or halt it."""
    entry = open_entry(user, slug, entry_id)
    require_member(user, entry.server.team)
    return entry
