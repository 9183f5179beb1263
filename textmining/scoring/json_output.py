"""Converts scores and rankings to the dictionaries that the command and the API give as JSON."""

from typing import TYPE_CHECKING, Any

import msgspec

from textmining.model import Label
from textmining.scoring.results import DocumentScore, Item, Score

if TYPE_CHECKING:
    from textmining.scoring.bootstrap import BootstrapRanking


def score_data(score: Score, details: bool = False) -> dict[str, Any]:
    data = {
        "kind": score.kind,
        "options": score.options.as_dict(),
        **score.figures,
        "differences": msgspec.to_builtins(score.differences),
        "warnings": [str(warning) for warning in score.warnings],
    }
    if details:
        data["curve"] = [{"recall": recall, "precision": precision} for recall, precision in score.curve]
        data["by_document"] = [_serialize_document(document) for document in score.documents]
    return data


def serialize_ranking(scores: dict[str, Score], ranking: "BootstrapRanking", details: bool = False) -> dict[str, Any]:
    runs = [
        {
            "name": standing.name,
            "rank": standing.rank,
            "group": standing.group,
            "within": list(standing.within),
            **score_data(scores[standing.name], details),
            "bootstrap": msgspec.to_builtins(standing.estimate),
        }
        for standing in ranking.standings
    ]
    return {"runs": runs, "comparisons": msgspec.to_builtins(ranking.comparisons)}


def _serialize_document(document: DocumentScore) -> dict[str, Any]:
    return {
        "id": document.id,
        "answered": document.answered,
        **document.counts._asdict(),
        "matched": [
            {"gold": _serialize_item(gold), "predicted": _serialize_item(given)} for gold, given in document.matched
        ],
        "missed": [_serialize_item(item) for item in document.missed],
        "spurious": [_serialize_item(item) for item in document.spurious],
    }


def _serialize_item(item: Item) -> dict[str, Any]:
    if isinstance(item, Label):
        return {"text": item.name, "place": item.place}
    offsets = {"section": item.section, "spans": item.spans} if item.spans else {}
    return offsets | {"text": item.text, "type": item.type, "identifiers": item.identifiers, "place": item.place}
