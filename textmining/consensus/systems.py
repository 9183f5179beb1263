"""Merges several systems' mentions over many documents, and learns each system's weights from gold."""

import hashlib
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from textmining.consensus.ballots import Ballot, MergedMention, VotingRule, Weights
from textmining.consensus.merge import MentionLocation, locate_mentions, merge_document, type_key
from textmining.model import Mention
from textmining.scoring.results import Counts

# By document id.
MentionsByDocument = Mapping[str, Sequence[Mention]]
# By `type_key`.
CountsByType = dict[str, Counts]


@dataclass(frozen=True)
class System:
    name: str
    answers: MentionsByDocument  # only of the documents that it answered
    types: Collection[str] | None = None
    weights: Weights = field(default_factory=dict)

    def get_declared_mentions(self, id: str) -> list[Mention]:
        """Return the system's mentions in a document, of the types that it declares."""
        keys = None if self.types is None else set(map(type_key, self.types))
        return [each for each in self.answers.get(id, ()) if keys is None or type_key(each.type) in keys]


def build_ballots(id: str, systems: Iterable[System]) -> list[Ballot]:
    return [Ballot(each.name, each.answers[id], each.types, each.weights) for each in systems if id in each.answers]


def merge_all(systems: Sequence[System], ids: Iterable[str], rule: VotingRule) -> dict[str, list[MergedMention]]:
    return {id: merge_document(build_ballots(id, systems), rule) for id in ids}


def _get_keys(mentions: Iterable[Mention | MergedMention]) -> set[tuple[str, MentionLocation]]:
    found = set()
    for each in mentions:
        if isinstance(each, MergedMention):
            found.add((type_key(each.type), MentionLocation(each.section, each.spans)))
        else:
            found |= {(type_key(each.type), place) for place, _ in locate_mentions([each])}
    return found


def count_matches(gold: MentionsByDocument, found: Mapping[str, Sequence[Mention | MergedMention]]) -> CountsByType:
    """Count matches of span and type, as `score mentions` does. Every gold document counts, answered or not."""
    sums: dict[str, list[int]] = defaultdict(lambda: [0, 0, 0])
    for id, mentions in gold.items():
        wanted, given = _get_keys(mentions), _get_keys(found.get(id, ()))
        for column, keys in enumerate((wanted, given, wanted & given)):
            for key, _ in keys:
                sums[key][column] += 1
    return {key: Counts(wanted, right, given, right) for key, (wanted, given, right) in sorted(sums.items())}


def compute_weight(right: int, predicted: int) -> float:
    """Return the precision with one right and one wrong mention added, so that it is never 0 or 1."""
    return (right + 1) / (predicted + 2)


def learn_weights(systems: Iterable[System], gold: MentionsByDocument) -> list[System]:
    """Return the systems with weights measured on this gold. A type that the gold lacks stays unmeasured."""

    def weights(system: System) -> Weights:
        counted = count_matches(gold, {id: system.get_declared_mentions(id) for id in gold})
        return {
            key: compute_weight(each.predicted_matched, each.predicted) for key, each in counted.items() if each.gold
        }

    return [replace(system, weights=weights(system)) for system in systems]


def split_in_halves(gold: MentionsByDocument) -> tuple[MentionsByDocument, MentionsByDocument]:
    """Split by a hash of the ids, so that a file's order, such as by topic or year, does not bias a half."""
    ids = sorted(gold, key=lambda id: hashlib.sha256(id.encode()).digest())
    return {id: gold[id] for id in ids[::2]}, {id: gold[id] for id in ids[1::2]}


def merge_crosswise(
    systems: Sequence[System], gold: MentionsByDocument, rule: VotingRule
) -> dict[str, list[MergedMention]]:
    """Merge each half of the gold's documents with the weights learned on the other half."""
    first, second = split_in_halves(gold)
    return merge_all(learn_weights(systems, second), first, rule) | merge_all(
        learn_weights(systems, first), second, rule
    )
