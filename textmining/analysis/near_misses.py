"""A false negative and a false positive that are one mistake. Plain Python."""

from collections.abc import Iterator

from textmining.model import Mention
from textmining.scoring.events.graph import MODIFICATIONS
from textmining.scoring.options import Options
from textmining.scoring.overlaps import NearMiss, near_misses, pair_up, without
from textmining.scoring.results import DocumentScore
from textmining.scoring.vocabulary import term_key

WRONG_BOUNDARY, WRONG_TYPE, WRONG_ARGUMENTS = "wrong boundary", "wrong type", "wrong arguments"
FAULTS_OF = {
    "mentions": (WRONG_BOUNDARY, WRONG_TYPE),
    "events": (WRONG_ARGUMENTS, WRONG_BOUNDARY, WRONG_TYPE),
    "concepts": (WRONG_TYPE,),
    "act": (),
    "imt": (),
}


def near_pairs(judged: DocumentScore, kind: str, options: Options) -> list[NearMiss]:
    """No item is in two pairs."""
    if not (judged.missed and judged.spurious and FAULTS_OF[kind]):
        return []
    if kind == "mentions":
        return near_misses(judged)
    return list(_of_events(judged, options) if kind == "events" else _of_concepts(judged))


def _of_events(judged: DocumentScore, options: Options) -> Iterator[NearMiss]:
    def same_trigger(gold: Mention, predicted: Mention) -> bool:
        return gold.type == predicted.type and (options.approximate_span or gold.spans == predicted.spans)

    pairs = pair_up(judged.missed, judged.spurious, same_trigger)
    yield from (NearMiss(*pair, WRONG_ARGUMENTS) for pair in pairs)
    # A negation stands on its event's trigger, and is no attempt at that event.
    for modifies in (False, True):
        missed, spurious = (
            [each for each in without(items, pairs, side) if (each.type in MODIFICATIONS) == modifies]
            for side, items in enumerate((judged.missed, judged.spurious))
        )
        for near in near_misses(DocumentScore(judged.id, judged.counts, missed=missed, spurious=spurious)):
            yield near._replace(fault=WRONG_TYPE) if near.gold.type != near.predicted.type else near


def _of_concepts(judged: DocumentScore) -> Iterator[NearMiss]:
    waiting = {term_key(each.text): each for each in judged.spurious}
    for gold in judged.missed:
        for term in (gold.text, *gold.identifiers):
            if (predicted := waiting.get(term_key(term))) and predicted.type != gold.type:
                yield NearMiss(gold, waiting.pop(term_key(term)), WRONG_TYPE)
                break
