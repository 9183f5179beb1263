"""`Examiner`, which turns a score into the findings of an error report. A task kind may have a subclass."""

from collections.abc import Sequence
from functools import cached_property
from math import isfinite

from msgspec.structs import replace

from textmining.analysis.findings import Finding, Findings, ReportItem, Verdict
from textmining.analysis.locations import Locator, get_text_at, list_places
from textmining.analysis.ranked_curve import DEPTH, ReportCurve, build_curve
from textmining.identifiers import join_identifiers
from textmining.model import Document, Label, Mention, normalise_type
from textmining.scoring.curves import build_pooled_curve
from textmining.scoring.entity_types import EntityTypes
from textmining.scoring.overlaps import NearMiss
from textmining.scoring.results import DocumentScore, Figures, Score
from textmining.scoring.scorer import Pair


class Examiner:
    near_miss_faults: tuple[str, ...] = ()  # the faults that `find_near_misses` can name

    def __init__(self, score: Score) -> None:
        self.score = score

    def examine(self, scored: DocumentScore, gold: Document, predicted: Document) -> Findings | None:
        """Return a finding for each item of one document, or None if the document is not counted."""
        gold_locator, run_locator = Locator(gold, gold), Locator(gold, predicted)

        def describe_gold(item: Mention | Label) -> ReportItem:
            return self._describe(item, gold_locator)

        def describe_prediction(item: Mention | Label) -> ReportItem:
            return add_origin(self._describe(item, run_locator), item)

        # A gold event that two predictions match is found once, by the first of them.
        matched = {id(wanted): (wanted, given) for wanted, given in reversed(scored.matched)}
        right = [
            Finding(Verdict.TP, describe_gold(wanted), describe_prediction(given))
            for wanted, given in reversed(matched.values())
        ]
        errors: list[Finding] = []
        paired = set()
        for wanted, given, fault in self.find_near_misses(scored) if scored.missed and scored.spurious else ():
            paired |= {id(wanted), id(given)}
            sides = describe_gold(wanted), describe_prediction(given)
            errors += [Finding(Verdict.FN, *sides, fault), Finding(Verdict.FP, *sides, fault)]
        errors += [Finding(Verdict.FN, describe_gold(each), None) for each in scored.missed if id(each) not in paired]
        errors += [
            Finding(Verdict.FP, None, describe_prediction(each)) for each in scored.spurious if id(each) not in paired
        ]
        return Findings(sorted(errors, key=lambda each: each.item.places[:1]), right)

    def find_near_misses(self, scored: DocumentScore) -> list[NearMiss]:
        """Pair each false negative with a false positive that is the same mistake. No item may be in two pairs."""
        return []

    def describe_label(self, label: Label) -> ReportItem:
        return ReportItem(label.name, label.name, label.name)

    def describe_mention(self, mention: Mention, locator: Locator) -> ReportItem:
        places = list_places(mention)
        text = get_text_at(locator.document, places) or mention.text
        text = text or " ".join(f"{start}–{end}" for _, start, end in places)
        return ReportItem(text, mention.type, mention.type, places, join_identifiers(mention.identifiers))

    def get_scored_type(self, mention: Mention) -> str:
        return self._scored_types[mention.type]

    @cached_property
    def _scored_types(self) -> dict[str, str]:
        """For each type as it is written, the row of the scorer's table that counts it."""
        gold, predicted = Document(""), Document("")
        for scored in self.score.documents:
            gold.mentions += scored.missed + [mention for mention, _ in scored.matched]
            predicted.mentions += scored.spurious + [mention for _, mention in scored.matched]
        reported = EntityTypes([Pair(gold, predicted, True, True)], self.score.options).reported
        rows = list(self.score["types"])
        if len(rows) == 1 and rows[0]:
            return dict.fromkeys(reported, rows[0])
        by_key = {normalise_type(row): row for row in rows}
        return {
            written: name if name in rows else by_key.get(normalise_type(name), name)
            for written, name in reported.items()
        }

    def build_type_rows(self, findings: Sequence[Finding]) -> dict[str, Figures]:
        return dict(self.score.figures.get("types", {}))

    def build_curve(self, findings: Sequence[Finding]) -> ReportCurve | None:
        """Return the precision-recall curve, if the scorer ranked the predictions."""
        return build_curve(DEPTH, build_pooled_curve(self.score.documents))

    def _describe(self, item: Mention | Label, locator: Locator) -> ReportItem:
        return self.describe_label(item) if isinstance(item, Label) else self.describe_mention(item, locator)


def add_origin(item: ReportItem, prediction: Mention | Label) -> ReportItem:
    """Add the prediction's confidence, and its line in the run's file."""
    has_confidence = prediction.score is not None and isfinite(prediction.score)
    return replace(item, confidence=prediction.score if has_confidence else None, line=prediction.place)
