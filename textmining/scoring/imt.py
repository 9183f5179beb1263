"""The scorer of interaction methods (IMT), where each article has a ranked list of labels."""

import re
from collections.abc import Iterator, Sequence

from textmining.files.syntax import quote_value
from textmining.model import Label, Problem
from textmining.scoring import curves
from textmining.scoring.options import BC_EVALUATE, BC_EVALUATE_2
from textmining.scoring.prediction_order import (
    describe_repeat,
    find_order_faults,
    find_repeats,
    sort_best_first,
    warn_of_line_order,
)
from textmining.scoring.results import Counts, DocumentScore, Figures
from textmining.scoring.scorer import (
    DROPS_WITHOUT_GOLD,
    SKIPS_UNANSWERED,
    Pair,
    Scorer,
    compute_macro_average,
    compute_mean_and_deviation,
    compute_micro_average,
)

_PSI_MI = re.compile(r"MI:[0-9]{4}", re.IGNORECASE)


def compute_area(document: DocumentScore) -> float:
    return curves.auc_ipr(curves.build_list_curve(document.hits, document.counts.gold))


def _warn_of_odd_labels(pairs: Sequence[Pair]) -> list[Problem]:
    """Warn of each side's first label that is no PSI-MI identifier, such as 18 for MI:0018, if others are."""
    sides = (
        [label for pair in pairs for label in pair.gold.labels],
        [label for pair in pairs for label in pair.predicted.labels],
    )
    if not any(_PSI_MI.fullmatch(label.name) for side in sides for label in side):
        return []
    odd = (next((label for label in side if not _PSI_MI.fullmatch(label.name)), None) for side in sides)
    return [
        Problem(each.place, f"{quote_value(each.name)} is not a PSI-MI identifier like MI:0018.")
        for each in odd
        if each
    ]


class ImtScorer(Scorer):
    skipping = (BC_EVALUATE_2,)

    def prepare(self) -> None:
        pairs, options = self.pairs, self.options
        self.warnings += warn_of_line_order((pair.predicted.labels for pair in pairs), options.line_order)
        self.warnings += _warn_of_odd_labels(pairs)

    def _key(self, label: Label) -> str:
        return label.name if self.compat else label.name.upper()

    def _drop_repeats(self, labels: list[Label]) -> dict[str, Label]:
        distinct: dict[str, Label] = {}
        for label in labels:
            if (key := self._key(label)) in distinct:
                self.warnings.append(describe_repeat(label.name, distinct[key], label, "; it counts once"))
            distinct.setdefault(key, label)
        return distinct

    def find_faults(self) -> Iterator[Problem]:
        for pair in self.pairs:
            if self.compat and pair.gold.labels:
                labels = pair.predicted.labels
                for first, again in find_repeats(labels, [label.name for label in labels]):
                    yield describe_repeat(f"method {again.name} of article {pair.gold.id}", first, again)
                if not self.options.line_order:
                    yield from find_order_faults(labels, f"article {pair.gold.id}")

    def score_document(self, pair: Pair) -> DocumentScore | None:
        gold, answer = self._drop_repeats(pair.gold.labels), pair.predicted.labels
        if (not gold and (self.compat or not answer)) or (self.skips_unanswered and not answer):
            return None
        ordered = self._drop_repeats(sort_best_first(answer, self._key, self.options.line_order))
        predicted = dict(list(ordered.items())[: self.options.cutoff])
        matched = [(gold[key], label) for key, label in predicted.items() if key in gold]
        return DocumentScore(
            pair.gold.id,
            Counts(len(gold), len(matched), len(predicted), len(matched)),
            matched,
            missed=[label for key, label in gold.items() if key not in predicted],
            spurious=[label for key, label in predicted.items() if key not in gold],
            answered=bool(answer),
            hits=[key in gold for key in predicted],
        )

    def get_contribution(self, scored: DocumentScore | None) -> object:
        return scored and (scored.counts, scored.hits)

    def compute_curve(self, documents: Sequence[DocumentScore]) -> curves.Curve:
        return curves.build_pooled_curve(documents)

    def compute_headline(self, documents: Sequence[DocumentScore]) -> Figures:
        return compute_micro_average(documents) | {"macro_auc_ipr": self.compute_figures(documents)["macro"]["auc_ipr"]}

    def compute_figures(self, documents: Sequence[DocumentScore]) -> Figures:
        figures = {
            "micro": compute_micro_average(documents) | {"auc_ipr": curves.auc_ipr(self.compute_curve(documents))},
            "macro": compute_macro_average(documents)
            | compute_mean_and_deviation("auc_ipr", [compute_area(each) for each in documents]),
        }
        curves.add_average_precision(figures, documents)
        return figures

    def list_official_scorers(self) -> tuple[str, ...]:
        return BC_EVALUATE

    def explain_differences(self, pair: Pair, scored: DocumentScore | None, compat: str) -> Iterator[str]:
        if scored is None:
            return
        if not scored.counts.gold:
            yield DROPS_WITHOUT_GOLD
        elif not scored.answered and compat in self.skipping and not self.options.unanswered:
            yield SKIPS_UNANSWERED
        elif any(label.name != label.name.upper() for label in (*pair.gold.labels, *pair.predicted.labels)):
            yield "It tells apart MI:0018 and mi:0018; here letter case is ignored."
