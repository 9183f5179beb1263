from django.db.models import Q, QuerySet
from django.shortcuts import get_object_or_404

from challenges.access import challenges_organized_by, challenges_visible_to, open_challenge
from challenges.models import User
from servers.models import Entry


def entries_visible_to(user: User) -> QuerySet[Entry]:
    return Entry.objects.filter(Q(server__team__in=user.teams.all()) | Q(challenge__in=challenges_organized_by(user)))


def open_entry(user: User, slug: str, entry_id: int) -> Entry:
    challenge = open_challenge(challenges_visible_to(user), slug)
    visible = entries_visible_to(user).select_related("challenge", "server__team")
    return get_object_or_404(visible, challenge=challenge, pk=entry_id)
