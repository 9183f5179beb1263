"""The default scorer, for which a prediction is right if it has the same key as a gold annotation."""

from collections.abc import Hashable, Iterator, Mapping
from typing import Any

from msgspec.structs import replace

from textmining.files.layout import get_extent
from textmining.model import Document, Label, Mention, Relation
from textmining.scoring.prediction_order import describe_repeat
from textmining.scoring.results import Counts, DocumentScore, Item
from textmining.scoring.scorer import Pair, Scorer


class KeyScorer(Scorer):
    """Compares the kind's `list_items` of both sides by the kind's `key`. Items with one key count once."""

    def score_document(self, pair: Pair) -> DocumentScore | None:
        gold, predicted = self._index(pair.gold, pair), self._index(pair.predicted, pair)
        if self.is_left_out(pair, bool(gold), bool(predicted)):
            return None
        return match_keys(pair.gold.id, gold, predicted)

    def is_left_out(self, pair: Pair, has_gold: bool, has_answer: bool) -> bool:
        return not has_answer and (self.skips_unanswered or not has_gold)

    def list_keyed_items(self, document: Document, pair: Pair) -> Iterator[tuple[Hashable, Item]]:
        """Yield the key and the item of each annotation that is scored. `document` is one side of `pair`."""
        for annotation in self.kind.list_items(document):
            yield _make_hashable(self.kind.key(annotation)), _convert_to_item(annotation)

    def _index(self, document: Document, pair: Pair) -> dict[Hashable, Item]:
        items: dict[Hashable, Item] = {}
        for key, item in self.list_keyed_items(document, pair):
            if key in items:
                self.warnings.append(describe_repeat(format_item(item), items[key], item, "; it counts once"))
            else:
                items[key] = item
        return items


def match_keys(id: str, gold: Mapping[Hashable, Item], predicted: Mapping[Hashable, Item]) -> DocumentScore:
    matched = [(item, predicted[key]) for key, item in gold.items() if key in predicted]
    missed = [item for key, item in gold.items() if key not in predicted]
    spurious = [item for key, item in predicted.items() if key not in gold]
    counts = Counts.from_outcomes(tp=len(matched), fp=len(spurious), fn=len(missed))
    return DocumentScore(id, counts, matched, missed, spurious, answered=bool(predicted))


def list_relations(document: Document) -> list[Relation]:
    """Return the relations with each mention's id replaced by its offsets, since ids differ from file to file."""
    offsets = {each.id: format_offsets(each) for each in document.mentions if each.id and each.spans}
    return [
        replace(relation, arguments=[(role, offsets.get(target, target)) for role, target in relation.arguments])
        for relation in document.relations
    ]


def format_offsets(mention: Mention) -> str:
    """Write a mention's offsets as bc-evaluate's files do, such as T:27:37."""
    start, end = get_extent(mention)
    return f"{'TA'[mention.section] if mention.section < 2 else mention.section}:{start}:{end}"


def format_item(item: Item) -> str:
    if isinstance(item, Label):
        return item.name
    parts = (format_offsets(item) if item.spans else "", item.text, f"[{item.type}]" if item.type else "")
    return " ".join(filter(None, parts))


def _convert_to_item(annotation: Any) -> Item:
    """Reports show a relation or an event as a mention without spans, whose text lists the arguments."""
    if isinstance(annotation, Mention | Label):
        return annotation
    text = ", ".join(target for _, target in annotation.arguments)
    return Mention(0, [], text, annotation.type, place=annotation.place)


def _make_hashable(key: Any) -> Any:
    """Let a kind put lists and sets in its key, such as a mention's `spans`."""
    if isinstance(key, list | tuple):
        return tuple(map(_make_hashable, key))
    return frozenset(key) if isinstance(key, set) else key
