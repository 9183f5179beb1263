"""The table of scorers, and the steps that they share."""

import re
from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from textmining.model import LAYERS, Document, Problem
from textmining.scoring.act import ActScorer
from textmining.scoring.alignment import aligned
from textmining.scoring.concepts import ConceptScorer
from textmining.scoring.events.scorer import EventScorer
from textmining.scoring.imt import ImtScorer
from textmining.scoring.mentions import MentionScorer
from textmining.scoring.options import Options
from textmining.scoring.results import Difference, DocumentScore, Reason, Rejected, Score
from textmining.scoring.scorer import Pair, Scorer
from textmining.scoring.vocabulary import Vocabulary

NO_GOLD_AT_ALL = "No document that is scored has any gold."
SCORERS: dict[str, type[Scorer]] = {
    "mentions": MentionScorer,
    "concepts": ConceptScorer,
    "act": ActScorer,
    "imt": ImtScorer,
    "events": EventScorer,
}


def score_documents(
    kind: str,
    gold: Iterable[Document],
    predictions: Iterable[Document],
    options: Options,
    vocabulary: Vocabulary | None = None,
    *,
    refusing: bool = True,
) -> Score:
    """If `refusing`, raises `Rejected` for input that the rules in force refuse. It changes no document."""
    pairs = _paired(gold, predictions)
    warnings = _strangers(pairs)
    if kind in ("mentions", "events"):
        pairs = [aligned(pair, warnings) for pair in pairs]
    scorer = SCORERS[kind](pairs, options, vocabulary or Vocabulary())
    if refusing and (faults := by_place(scorer.faults())):
        raise Rejected(faults)
    judged = {pair.gold.id: scorer.judge(pair) for pair in scorer.pairs}
    documents = _listed(judged)
    figures = {
        "documents": len(documents),
        "unanswered": sum(not document.answered for document in documents),
        **scorer.figures(documents),
    }
    differences = [] if options.compat else [_difference(scorer, judged, compat) for compat in scorer.officials()]
    warnings += scorer.warnings
    if kind != "act" and not any(document.counts.gold for document in documents):
        warnings.append(Problem("", NO_GOLD_AT_ALL))
    return Score(kind, options, figures, documents, scorer.curve(documents), list(filter(None, differences)), warnings)


def _paired(gold: Iterable[Document], predictions: Iterable[Document]) -> list[Pair]:
    """In the predictions' order, which may be their ranking."""
    known, answered = _by_id(gold), _by_id(predictions)
    return [
        Pair(known.get(id) or Document(id), answered.get(id) or Document(id), id in known, id in answered)
        for id in answered | known
    ]


def _by_id(documents: Iterable[Document]) -> dict[str, Document]:
    """A document that is stated twice, as when two taggers' files are joined, has the annotations of both."""
    found: dict[str, Document] = {}
    for document in documents:
        if earlier := found.get(document.id):
            document = replace(earlier, **{name: getattr(earlier, name) + getattr(document, name) for name in LAYERS})
        found[document.id] = document
    return found


def _listed(judged: dict[str, DocumentScore | None]) -> list[DocumentScore]:
    return [document for id in sorted(judged) if (document := judged[id])]


def by_place(problems: Iterable[Problem]) -> list[Problem]:
    return sorted(problems, key=lambda each: re.sub(r"\d+", lambda number: number[0].zfill(12), each.place))


def _strangers(pairs: Sequence[Pair]) -> list[Problem]:
    unknown = [pair.predicted for pair in pairs if not pair.in_gold and pair.predicted.has_markup]
    known = [pair.gold for pair in pairs if pair.in_gold]
    if unknown and known and not any(pair.in_gold and pair.in_predictions for pair in pairs):
        message = f"No document is on both sides: the gold has ids like {known[0].id}, the predictions {unknown[0].id}."
        return [Problem("", message)]
    # A gold without texts cannot name a document that has no annotation, so there a stranger is nothing odd.
    if unknown and any(document.has_text for document in known) and not any(each.events for each in known):
        more = f", nor are {len(unknown) - 1:,} more" if unknown[1:] else ""
        return [Problem(unknown[0].place, f"document {unknown[0].id} is not in the gold{more}.")]
    return []


def _difference(ours: Scorer, judged: dict[str, DocumentScore | None], compat: str) -> Difference | None:
    """Judge again, by the official rules, just those documents on which they could disagree."""
    official = type(ours)(ours.pairs, replace(ours.options, compat=compat, overlap=False), ours.vocabulary)
    refusal = next(official.faults(), None)
    theirs = dict(judged)
    reasons: dict[str, list[str]] = {}
    for pair in ours.pairs:
        id = pair.gold.id
        if whys := list(ours.departures(pair, judged[id], compat)):
            theirs[id] = official.judge(pair)
            if official.outcome(theirs[id]) != ours.outcome(judged[id]):
                for why in whys:
                    reasons.setdefault(why, []).append(id)
    if not refusal and not reasons:
        return None
    return Difference(
        compat,
        refusal=str(refusal) if refusal else None,
        figures=official.headline(_listed(theirs)),
        reasons=[Reason(why, sorted(ids)) for why, ids in reasons.items()],
    )
