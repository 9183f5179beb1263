"""Decides whose results a reader may see. Until a phase is published, each team sees only its own."""

from dataclasses import dataclass

from django.contrib.auth.models import AnonymousUser
from django.db.models import Q, QuerySet
from django.db.models.functions import Lower

from challenges.access import (
    challenges_visible_to,
    challenges_with_public_results,
    is_organizer_of,
    open_challenge,
    open_organized_challenge,
)
from challenges.models import Challenge, Phase, User
from evaluation.live.access import LiveScoreReader
from servers.access import entries_visible_to
from servers.models import Entry
from textmining.measurement.reliability import TimeSpan


@dataclass(frozen=True)
class ResultsReader:
    """Somebody who looks at one challenge's results. `user` is None for the public."""

    challenge: Challenge
    user: User | None = None
    organizes: bool = False

    @classmethod
    def of(cls, user: User | AnonymousUser, slug: str) -> "ResultsReader":
        """Treat a user who takes no part as the public, who gets a 404 until a phase is published."""
        if isinstance(user, User) and challenges_visible_to(user).filter(slug=slug).exists():
            return cls.taking_part(user, slug)
        return cls.public(slug)

    @classmethod
    def taking_part(cls, user: User, slug: str) -> "ResultsReader":
        challenge = open_challenge(challenges_visible_to(user), slug)
        return cls(challenge, user, is_organizer_of(user, challenge))

    @classmethod
    def organizing(cls, user: User, slug: str) -> "ResultsReader":
        return cls(open_organized_challenge(user, slug), user, organizes=True)

    @classmethod
    def public(cls, slug: str) -> "ResultsReader":
        return cls(open_challenge(challenges_with_public_results(), slug))

    def phases(self) -> list[Phase]:
        phases = self.challenge.phases.order_by("starts_at", "pk")
        return list(phases if self.user else phases.filter(published=True))

    def sees_rivals(self, phase: Phase | None) -> bool:
        """Return whether the reader sees other teams' servers in this phase, or in all phases if it is None."""
        if self.organizes:
            return True
        if phase:
            return phase.published
        return bool(self.user) and not self.challenge.phases.filter(published=False).exists()

    def find_hidden_periods(self, phase: Phase | None) -> list[TimeSpan]:
        """Return the periods whose outages are hidden, because an unpublished phase shares them."""
        shared = phase.find_blind_overlaps() if phase and phase.published and not self.organizes else []
        return [TimeSpan(*each) for each in shared]

    def quality(self) -> LiveScoreReader:
        return LiveScoreReader(self.challenge, self.user, self.organizes)

    def own_entries(self) -> QuerySet[Entry]:
        """Return the entries whose state, logs and metrics the reader always sees."""
        entries = entries_visible_to(self.user) if self.user else Entry.objects.none()
        return _order_by_name(entries.filter(challenge=self.challenge))

    def get_ranked_entries(self, phase: Phase | None) -> QuerySet[Entry]:
        entries = _order_by_name(self.challenge.entries.all()) if self.sees_rivals(phase) else self.own_entries()
        return entries.filter(_build_phase_filter(phase))

    def directory(self) -> QuerySet[Entry]:
        """Return the entries that took part in a published phase."""
        took_part = Q(pk__in=[])
        for phase in self.challenge.phases.filter(published=True):
            took_part |= _build_phase_filter(phase)
        return _order_by_name(self.challenge.entries.filter(took_part))


def _order_by_name(entries: QuerySet[Entry]) -> QuerySet[Entry]:
    return entries.select_related("server__team").order_by(Lower("server__name"), "pk")


def _build_phase_filter(phase: Phase | None) -> Q:
    approved = Q(approved_at__lt=phase.ends_at) if phase and phase.ends_at else Q(approved_at__isnull=False)
    return approved & ~Q(withdrawn_at__lt=phase.starts_at) if phase else approved
