"""The steps of scoring that all task kinds share: pair the documents, check them, score each, and add up."""

import re
from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from textmining.model import Document, Problem
from textmining.progress import track
from textmining.scoring.alignment import align_pair
from textmining.scoring.document_index import DocumentIndex
from textmining.scoring.measures import build_columns
from textmining.scoring.options import Options
from textmining.scoring.pairs import Pair, Pairs
from textmining.scoring.results import Difference, DocumentScore, Figures, Reason, Rejected, Score
from textmining.scoring.scorer import Scorer, compute_type_means
from textmining.scoring.vocabulary import Vocabulary
from textmining.tasks import get_kind
from textmining.tasks.base import Layer

NO_GOLD_AT_ALL = "No document that is scored has any gold."


def score_documents(
    kind: str,
    gold: Iterable[Document] | DocumentIndex,
    predictions: Iterable[Document] | DocumentIndex,
    options: Options,
    vocabulary: Vocabulary | None = None,
    *,
    refusing: bool = True,
    keep_items: bool = True,
) -> Score:
    """Score predictions against gold, changing neither. If `refusing`, faults in them raise `Rejected`.

    Without `keep_items`, no document is kept in memory, and the score may not list what was right or wrong.
    """
    gold = gold if isinstance(gold, DocumentIndex) else DocumentIndex(gold)
    predictions = predictions if isinstance(predictions, DocumentIndex) else DocumentIndex(predictions)
    scorer = _build_scorer(kind, gold, predictions, options, vocabulary or Vocabulary(), keep_items)
    if refusing:
        _refuse_faults(scorer)
    officials = [_OfficialScore(scorer, name) for name in (() if options.compat else scorer.list_official_scorers())]
    scored: dict[str, DocumentScore | None] = {}
    for pair in track(scorer.pairs, "Scoring"):
        found = scorer.score_document(pair)
        for official in officials:
            official.add(pair, found, keep_items)
        scored[pair.gold.id] = scorer.drop_items(found) if found and not keep_items else found
    documents = _list_scores(scored)
    for document in () if scorer.kind.is_binary else documents:
        document.types = document.types or scorer.count_types(document)
    figures: Figures = {
        "documents": len(documents),
        "unanswered": sum(not document.answered for document in documents),
        **scorer.compute_figures(documents),
    }
    if not scorer.kind.is_binary:
        figures |= _average_over_types(documents, figures.get("types", {}))
    if own_measures := [measure for measure in scorer.kind.measures if measure.formula]:
        sums = {name: sum(column) for name, column in build_columns(documents).items()}
        values = {measure.name: measure.apply_formula(sums) for measure in own_measures}
        figures["micro"] = figures.get("micro", {}) | values
    differences = [difference for official in officials if (difference := official.find_difference(scored))]
    if not scorer.kind.is_binary and not any(document.counts.gold for document in documents):
        scorer.warn("", NO_GOLD_AT_ALL)
    unknown = _warn_of_unknown_documents(gold, predictions, scorer.kind.warns_of_unknown_documents)
    warnings = [*unknown, *scorer.pairs.list_warnings(), *scorer.warnings]
    return Score(kind, options, figures, documents, scorer.compute_curve(documents), differences, warnings)


def _average_over_types(documents: Sequence[DocumentScore], rows: dict[str, Figures]) -> Figures:
    means = compute_type_means(document.types for document in documents)
    if not any(None in row.values() for row in rows.values()):
        return means
    # A mistake without a type could belong to any row, so the means are unknown. A bootstrap then gives them 0.
    for document in documents:
        document.types = {}
    return {name: dict.fromkeys(mean) for name, mean in means.items()}


def check_gold(kind: str, gold: Sequence[Document]) -> list[Problem]:
    """Return warnings about gold. Raise `Rejected` if the scorer refuses it, since then no run could be scored."""
    _refuse_faults(_build_scorer(kind, DocumentIndex(gold), DocumentIndex([]), Options(), Vocabulary(), False))
    return get_kind(kind).find_gold_warnings(gold)


def _build_scorer(
    kind: str, gold: DocumentIndex, predictions: DocumentIndex, options: Options, vocabulary: Vocabulary, keep: bool
) -> Scorer:
    task_kind = get_kind(kind)
    pairs = Pairs(gold, predictions, align_pair if task_kind.compares_offsets else None, keep)
    return task_kind.scorer(task_kind, pairs, options, vocabulary)


def _refuse_faults(scorer: Scorer) -> None:
    if faults := sort_by_place(scorer.find_faults()):
        raise Rejected(faults)


def _list_scores(scored: dict[str, DocumentScore | None]) -> list[DocumentScore]:
    return [document for id in sorted(scored) if (document := scored[id])]


def sort_by_place(problems: Iterable[Problem]) -> list[Problem]:
    """Sort problems by their place in the file, with line 9 before line 10."""
    return sorted(problems, key=lambda each: re.sub(r"\d+", lambda number: number[0].zfill(12), each.place))


def _warn_of_unknown_documents(gold: DocumentIndex, predictions: DocumentIndex, always: bool) -> list[Problem]:
    """Warn of predicted documents that the gold does not have."""
    unknown = [id for id in predictions.positions if id not in gold and predictions.get(id).has_markup]
    if unknown and gold.positions and gold.positions.keys().isdisjoint(predictions.positions):
        known = next(iter(gold.positions))
        return [
            Problem("", f"No document is on both sides: the gold has ids like {known}, the predictions {unknown[0]}.")
        ]
    # Gold without texts does not list its documents that have no annotation, so unknown ids are normal there.
    lists_all = gold.text_hashes and not gold.sizes["events"]
    if unknown and (always or lists_all):
        more = f", nor are {len(unknown) - 1:,} more" if len(unknown) > 1 else ""
        return [Problem(predictions.get(unknown[0]).place, f"document {unknown[0]} is not in the gold{more}.")]
    return []


class _OfficialScore:
    """Finds how an official scorer would differ. Only the documents that it might affect are scored again."""

    def __init__(self, ours: Scorer, compat: str) -> None:
        options = replace(ours.options, compat=compat, overlap=False)
        self._ours, self._compat = ours, compat
        self._official = type(ours)(ours.kind, ours.pairs, options, ours.vocabulary)
        self._scored: dict[str, DocumentScore | None] = {}
        self._reasons: dict[str, list[str]] = {}

    def add(self, pair: Pair, scored: DocumentScore | None, keep_items: bool) -> None:
        if explanations := list(self._ours.explain_differences(pair, scored, self._compat)):
            again = self._official.score_document(pair)
            if self._official.get_contribution(again) != self._ours.get_contribution(scored):
                for why in explanations:
                    self._reasons.setdefault(why, []).append(pair.gold.id)
            self._scored[pair.gold.id] = self._official.drop_items(again) if again and not keep_items else again

    def find_difference(self, scored: dict[str, DocumentScore | None]) -> Difference | None:
        refusal = next(self._official.find_faults(), None)
        if not refusal and not self._reasons:
            return None
        figures = self._official.compute_headline(_list_scores(scored | self._scored))
        reasons = [Reason(why, sorted(ids)) for why, ids in self._reasons.items()]
        return Difference(self._compat, str(refusal) if refusal else None, figures, reasons)


def warn_of_unscored_layers(kind: str, gold: DocumentIndex, given: Sequence[str] = ()) -> list[Problem]:
    task_kind = get_kind(kind)
    layers = (Layer.RELATIONS, Layer.EVENTS, Layer.LABELS)
    counts = {layer.value: gold.sizes[layer] for layer in layers if layer != task_kind.layer}
    # Relations and events are made of mentions, so only a kind that scores labels ignores them.
    if task_kind.layer == Layer.LABELS and Layer.MENTIONS not in given:
        counts["mentions"] = gold.sizes["mentions"]
    if task_kind.layer == Layer.MENTIONS and not task_kind.needs_identifiers:
        linked = gold.first_linked
        # A plug-in's own key may compare them.
        if linked and task_kind.key(linked) == task_kind.key(replace(linked, identifiers=["another"])):
            counts["identifiers of mentions"] = gold.linked
    found = " and ".join(f"{name} ({count:,})" for name, count in counts.items() if count)
    return [Problem("", f"The gold also has {found}, which a task of the kind {kind} does not score.")] if found else []
