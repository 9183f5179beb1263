"""Counts the matching events of each document and type, and builds the official table."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property

from textmining.files.layout import build_whole_text
from textmining.model import Mention, Problem
from textmining.scoring.events import preparation
from textmining.scoring.events.graph import BINDING, EVENT_TYPES, MODIFICATIONS, PROTEIN, REGULATIONS, SIMPLE, Graph
from textmining.scoring.events.matching import Matcher
from textmining.scoring.events.validation import Validation
from textmining.scoring.options import BIONLP09
from textmining.scoring.results import Counts, DocumentScore, Figures
from textmining.scoring.scorer import Pair, Scorer

# The official table, from top to bottom: each row and the types that it sums.
_ROWS: dict[str, tuple[str, ...]] = {
    **{name: (name,) for name in SIMPLE},
    "SVT-TOTAL": SIMPLE,
    BINDING: (BINDING,),
    "EVT-TOTAL": (*SIMPLE, BINDING),
    **{name: (name,) for name in REGULATIONS},
    "REG-TOTAL": REGULATIONS,
    **{name: (name,) for name in MODIFICATIONS},
    "MOD-TOTAL": MODIFICATIONS,
    "ALL-TOTAL": (*EVENT_TYPES, *MODIFICATIONS),
}


class EventScorer(Scorer):
    skipping = (BIONLP09,)

    @cached_property
    def _validated(self) -> dict[str, tuple[Validation, Validation]]:
        found = {}
        for pair in self.pairs:
            if pair.in_gold:
                # The document model drops the line break that ends a .txt file.
                length = len(build_whole_text(pair.gold)) + 1 if pair.gold.has_text else None
                gold = Validation(pair.gold, length)
                found[pair.gold.id] = gold, Validation(pair.predicted, length, gold.graph)
        return found

    def find_faults(self) -> Iterator[Problem]:
        for pair in self.pairs:
            if not pair.in_gold:
                continue
            gold, predicted = self._validated[pair.gold.id]
            if pair.gold.events and not any(each.type == PROTEIN for each in gold.graph.entities.values()):
                yield Problem(
                    pair.gold.place, f"the gold of {pair.gold.id} gives no proteins. Is its .a1 file missing?"
                )
                continue
            if self.options.approximate_span and pair.gold.events and not pair.gold.has_text:
                yield Problem(pair.gold.place, f"approximate spans need the text of {pair.gold.id}, its .txt file.")
            for side in (gold, predicted):
                yield from side.faults
                yield from side.formalities if self.compat else ()

    def score_document(self, pair: Pair) -> DocumentScore | None:
        if not pair.in_gold:
            self.warnings.append(
                Problem(pair.predicted.place, f"document {pair.gold.id} is not in the gold; left out.")
            )
            return None
        if self.skips_unanswered and not pair.in_predictions:
            return None
        sides = self._validated[pair.gold.id]
        self.warnings += [problem for side in sides for problem in side.formalities]
        gold, predicted = (preparation.reduce_to_subtasks(side.graph, self.options.subtasks) for side in sides)
        if self.options.decompose:
            gold, predicted = preparation.decompose(gold), preparation.decompose(predicted)
        chosen = preparation.choose_representatives(pair.gold.equivalences)
        gold, predicted = preparation.apply_representatives(gold, chosen), predicted.merge(chosen)
        if not gold.nodes and not predicted.nodes:
            return None
        matches = Matcher(gold, predicted, build_whole_text(pair.gold), self.options).matches()
        found, right = {first for first, _ in matches}, {second for _, second in matches}
        types = _count_by_type(gold, found, predicted, right)
        hit = {id: _build_item(gold, id) for id in found}  # one object for each, however many predictions match it
        return DocumentScore(
            pair.gold.id,
            Counts.total(types.values()),
            matched=[(hit[first], _build_item(predicted, second)) for first, second in matches],
            missed=[_build_item(gold, id) for id in gold.nodes if id not in found],
            spurious=[_build_item(predicted, id) for id in predicted.nodes if id not in right],
            answered=pair.in_predictions,
            types=types,
        )

    def compute_headline(self, documents: Sequence[DocumentScore]) -> Figures:
        return _build_row(Counts.total(document.counts for document in documents))

    def compute_figures(self, documents: Sequence[DocumentScore]) -> Figures:
        rows = {
            name: _build_row(
                Counts.total(each.types[type] for each in documents for type in types if type in each.types)
            )
            for name, types in _ROWS.items()
            if "3" in self.options.subtasks or types[0] not in MODIFICATIONS
        }
        return {"total": rows["ALL-TOTAL"], "types": rows}

    def list_official_scorers(self) -> tuple[str, ...]:
        return (BIONLP09,)

    def explain_differences(self, pair: Pair, scored: DocumentScore | None, compat: str) -> Iterator[str]:
        if scored and not scored.answered and not self.options.unanswered:
            yield "It leaves out a document that has no prediction file; here its events are missed."


def _build_row(counts: Counts) -> Figures:
    return counts._asdict() | counts.scores()


def _count_by_type(gold: Graph, found: set[str], predicted: Graph, right: set[str]) -> dict[str, Counts]:
    wanted, hit, given, correct = (
        Counter(graph.nodes[id].type for id in ids)
        for graph, ids in ((gold, gold.nodes), (gold, found), (predicted, predicted.nodes), (predicted, right))
    )
    counts = {}
    for type in wanted + given:
        # Several predictions of one gold event count as one.
        surplus = max(correct[type] - hit[type], 0)
        counts[type] = Counts(wanted[type], hit[type], given[type] - surplus, correct[type] - surplus)
    return counts


def _build_item(graph: Graph, id: str) -> Mention:
    node = graph.nodes[id]
    trigger = graph.entities[node.trigger or graph.nodes[node.arguments[0].target].trigger].mention
    own_id = id.partition(" ")[0]  # a piece of a decomposed event is shown with that event's id
    return Mention(
        trigger.section, trigger.spans, _describe_event(graph, id), node.type, id=own_id, place=graph.places[id]
    )


def _describe_event(graph: Graph, id: str, depth: int = 3) -> str:
    """Write an event with its arguments, such as `blocks(Theme: binding(Theme: GAMMA), Cause: BETA)`."""
    if id not in graph.nodes:
        return graph.entities[id].mention.text or id
    node = graph.nodes[id]
    if not node.trigger:
        return _describe_event(graph, node.arguments[0].target, depth)
    arguments = (f"{each.role}: {_describe_event(graph, each.target, depth - 1)}" for each in node.arguments)
    return f"{_describe_event(graph, node.trigger)}({', '.join(arguments) if depth else '…'})"
