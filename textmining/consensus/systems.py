"""Several systems' answers on many documents: their consensus, their counts against gold, and their weights."""

import hashlib
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from textmining.consensus.ballots import Ballot, Merged, Rule, Weights
from textmining.consensus.merge import Place, located, merge_document, type_key
from textmining.model import Mention
from textmining.scoring.results import Counts

# By document id.
Mentions = Mapping[str, Sequence[Mention]]
# By `type_key`.
Tally = dict[str, Counts]


@dataclass(frozen=True)
class System:
    name: str
    answers: Mentions  # only of the documents that it answered
    types: Collection[str] | None = None
    weights: Weights = field(default_factory=dict)

    def declared(self, id: str) -> list[Mention]:
        """What it found in a document, of the types that it declares."""
        keys = None if self.types is None else set(map(type_key, self.types))
        return [each for each in self.answers.get(id, ()) if keys is None or type_key(each.type) in keys]


def ballots_on(id: str, systems: Iterable[System]) -> list[Ballot]:
    return [Ballot(each.name, each.answers[id], each.types, each.weights) for each in systems if id in each.answers]


def merge_all(systems: Sequence[System], ids: Iterable[str], rule: Rule) -> dict[str, list[Merged]]:
    return {id: merge_document(ballots_on(id, systems), rule) for id in ids}


def _keys(mentions: Iterable[Mention | Merged]) -> set[tuple[str, Place]]:
    found = set()
    for each in mentions:
        if isinstance(each, Merged):
            found.add((type_key(each.type), Place(each.section, each.spans)))
        else:
            found |= {(type_key(each.type), place) for place, _ in located([each])}
    return found


def tally(gold: Mentions, found: Mapping[str, Sequence[Mention | Merged]]) -> Tally:
    """Same span and type, as `score mentions` counts. Every gold document counts, answered or not."""
    sums: dict[str, list[int]] = defaultdict(lambda: [0, 0, 0])
    for id, mentions in gold.items():
        wanted, given = _keys(mentions), _keys(found.get(id, ()))
        for column, keys in enumerate((wanted, given, wanted & given)):
            for key, _ in keys:
                sums[key][column] += 1
    return {key: Counts(wanted, right, given, right) for key, (wanted, given, right) in sorted(sums.items())}


def weight_of(right: int, predicted: int) -> float:
    """Precision, drawn towards a half by one right and one wrong mention, so that a few cannot make it 0 or 1."""
    return (right + 1) / (predicted + 2)


def weighed(systems: Iterable[System], gold: Mentions) -> list[System]:
    """With the weights that this gold gives. A type that it does not annotate stays unmeasured."""

    def weights(system: System) -> Weights:
        counted = tally(gold, {id: system.declared(id) for id in gold})
        return {key: weight_of(each.predicted_matched, each.predicted) for key, each in counted.items() if each.gold}

    return [replace(system, weights=weights(system)) for system in systems]


def halves(gold: Mentions) -> tuple[Mentions, Mentions]:
    """By a hash of the ids, so that neither a file's order nor its sorting by topic or year shapes a half."""
    ids = sorted(gold, key=lambda id: hashlib.sha256(id.encode()).digest())
    return {id: gold[id] for id in ids[::2]}, {id: gold[id] for id in ids[1::2]}


def merge_crosswise(systems: Sequence[System], gold: Mentions, rule: Rule) -> dict[str, list[Merged]]:
    """Each half of the gold's documents, merged with weights learned on the other half."""
    first, second = halves(gold)
    return merge_all(weighed(systems, second), first, rule) | merge_all(weighed(systems, first), second, rule)
