"""Decides which predicted events match which gold events, strictly or approximately."""

from textmining.scoring.events.graph import PROTEIN, Graph
from textmining.scoring.options import Options

_WORD_ENDS = " .!?,\"'"


class Matcher:
    def __init__(self, gold: Graph, predicted: Graph, text: str, options: Options) -> None:
        self._gold, self._predicted, self._options = gold, predicted, options
        self._widened = _widen_spans(gold, text) if options.approximate_span else {}
        self._known: dict[tuple[str, str, bool], bool] = {}

    def matches(self) -> list[tuple[str, str]]:
        """Return the ids of every gold node and predicted node that match."""
        candidates: dict[tuple[str, ...], list[str]] = {}
        for id in self._predicted.nodes:
            candidates.setdefault(_list_first_arguments(self._predicted, id), []).append(id)
        return [
            (gold_id, predicted_id)
            for gold_id in self._gold.nodes
            for predicted_id in candidates.get(_list_first_arguments(self._gold, gold_id), ())
            if self._nodes_match(gold_id, predicted_id)
        ]

    def _nodes_match(self, gold_id: str, predicted_id: str, themes_only: bool = False) -> bool:
        gold, predicted = self._gold.nodes[gold_id], self._predicted.nodes[predicted_id]
        if gold.type != predicted.type or (gold.trigger and not self._spans_match(gold.trigger, predicted.trigger)):
            return False
        if (key := (gold_id, predicted_id, themes_only)) not in self._known:
            wanted, given = (
                [each for each in node.arguments if each.role == "Theme" or not themes_only]
                for node in (gold, predicted)
            )
            self._known[key] = len(wanted) == len(given) and all(
                (first.role, first.theme) == (second.role, second.theme)
                and self._targets_match(first.target, second.target)
                for first, second in zip(wanted, given, strict=True)
            )
        return self._known[key]

    def _targets_match(self, gold_id: str, predicted_id: str) -> bool:
        if gold_id in self._gold.nodes or predicted_id in self._predicted.nodes:
            both = gold_id in self._gold.nodes and predicted_id in self._predicted.nodes
            return both and self._nodes_match(gold_id, predicted_id, self._options.approximate_recursive)
        if self._gold.entities[gold_id].type == PROTEIN:
            return gold_id == predicted_id
        return self._spans_match(gold_id, predicted_id)

    def _spans_match(self, gold_id: str, predicted_id: str) -> bool:
        gold, predicted = self._gold.entities[gold_id], self._predicted.entities[predicted_id]
        if not self._options.approximate_span:
            return gold[:3] == predicted[:3]
        start, end = self._widened[gold_id]
        return start <= predicted.start and predicted.end <= end


def _list_first_arguments(graph: Graph, id: str) -> tuple[str, ...]:
    """Return the types along the first arguments, and the protein at their end. Matching nodes always share it."""
    if id in graph.nodes:
        return (graph.nodes[id].type, *_list_first_arguments(graph, graph.nodes[id].arguments[0].target))
    return (id,) if graph.entities[id].type == PROTEIN else ()


def _widen_spans(gold: Graph, text: str) -> dict[str, tuple[int, int]]:
    """Widen each gold span by one word on either side. A word also ends at annotated text and some punctuation."""
    stops = [character in _WORD_ENDS for character in text]
    for entity in gold.entities.values():
        stops[entity.start : entity.end] = [True] * (entity.end - entity.start)
    spans = {}
    for id, entity in gold.entities.items():
        start, end = max(entity.start - 1, 0), entity.end + 1
        while start > 0 and not stops[start - 1]:
            start -= 1
        while end < len(text) and not stops[end]:
            end += 1
        spans[id] = start, end
    return spans
