"""The data types of a consensus: the voting rule, a system's ballot, and a merged mention."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from textmining.identifiers import join_identifiers
from textmining.model import Mention, Span

VOTES, WEIGHTED, UNION = "votes", "weighted", "union"
METHODS = {VOTES: "Votes", WEIGHTED: "Weighted votes", UNION: "Union"}
OVERLAP, EXACT = "overlap", "exact"
BOUNDARIES = {OVERLAP: "Overlapping mentions agree", EXACT: "Only the same span agrees"}
UNMEASURED_WEIGHT = 0.5
SOURCES, VOTES_CAST, ORIGIN, MACHINE_MADE = "sources", "votes", "origin", "machine-made"

# A system's weight for each entity type, by `type_key`.
Weights = Mapping[str, float]


@dataclass(frozen=True)
class VotingRule:
    method: str = VOTES
    min_votes: int | None = None  # None means more than half of the votes, or of their weight.
    boundaries: str = OVERLAP

    def __post_init__(self) -> None:
        for name, value, allowed in (("method", self.method, METHODS), ("boundaries", self.boundaries, BOUNDARIES)):
            if value not in allowed:
                raise ValueError(f"{name}: {value!r} is not one of: {', '.join(allowed)}.")
        if self.min_votes is not None and self.min_votes < 1:
            raise ValueError("A mention needs one vote at least.")
        if self.min_votes is not None and self.method == UNION:
            raise ValueError("A union keeps every mention, so it takes no minimum of votes.")

    def __str__(self) -> str:
        if self.method == UNION:
            return "union"
        least = f"at least {self.min_votes} vote{'' if self.min_votes == 1 else 's'}"
        if self.method == VOTES:
            described = least if self.min_votes else "a majority of votes"
        else:
            described = "a majority of votes weighted by precision" + (f", and {least}" if self.min_votes else "")
        return described + (" for the same span" if self.boundaries == EXACT else "")


@dataclass(frozen=True)
class Ballot:
    """One system's mentions in one document. A system that did not answer has no ballot."""

    name: str
    mentions: Sequence[Mention]
    types: Collection[str] | None = None  # the types that the system declares; None for all
    weights: Weights = field(default_factory=dict)


class MergedMention(NamedTuple):
    section: int
    spans: tuple[Span, ...]
    type: str
    text: str
    identifiers: tuple[str, ...]
    other_identifiers: tuple[str, ...]  # those that were outvoted
    sources: tuple[str, ...]
    inexact: tuple[str, ...]  # the sources that drew other boundaries
    voters: int
    agreement: float  # the sources' share of the votes, or of their weight
    kept: bool

    @property
    def votes(self) -> str:
        return f"{len(self.sources)}/{self.voters}"

    def as_mention(self) -> Mention:
        attributes = {SOURCES: "|".join(self.sources), VOTES_CAST: self.votes}
        if self.inexact:
            attributes["other_boundaries"] = "|".join(self.inexact)
        if self.other_identifiers:
            attributes["other_identifiers"] = join_identifiers(self.other_identifiers)
        place = self.section, list(self.spans)
        return Mention(
            *place, self.text, self.type, list(self.identifiers), round(self.agreement, 4), attributes=attributes
        )
