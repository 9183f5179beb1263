"""The task kind `mentions`: find the spans that name entities, as in CHEMDNER, CEMP, GPRO and BC5CDR."""

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Sequence

from msgspec.structs import replace

from textmining.analysis.examiner import Examiner, ReportCurve, build_confidence_curve, get_confidence
from textmining.analysis.findings import Finding, Locator, ReportItem, format_places, get_text_at, list_places
from textmining.files.format import FORMATS
from textmining.model import Collection, Document, Mention, Problem
from textmining.scoring import clinical_tracks, curves
from textmining.scoring.entity_types import EntityTypes
from textmining.scoring.options import (
    BC5CDR,
    BC5CDR_TITLES,
    BC_EVALUATE,
    BC_EVALUATE_2,
    BC_EVALUATE_3,
    BC_EVALUATE_TITLES,
    CLINICAL_TITLES,
    CUTOFF,
    LINE_ORDER,
    SEQEVAL,
    SEQEVAL_STRICT,
    SEQEVAL_TITLES,
    TYPE_OPTIONS,
    UNANSWERED,
    Option,
    Options,
)
from textmining.scoring.overlaps import WRONG_BOUNDARY, WRONG_TYPE, NearMiss, drop_pairs, near_misses, pair_overlapping
from textmining.scoring.pairs import Pair
from textmining.scoring.prediction_order import (
    find_list_faults,
    sort_best_first,
)
from textmining.scoring.results import Counts, DocumentScore, Figures, FigureTable, Score, ratio
from textmining.scoring.scorer import (
    DROPS_WITHOUT_GOLD,
    Scorer,
    build_type_rows,
    compute_macro_average,
    compute_micro_average,
    format_offsets,
    hide_unknown_figures,
    match_keys,
)
from textmining.tasks.base import TaskKind

MentionsByKey = dict[Hashable, Mention]
OVERLAP = Option(
    "overlap",
    "Overlapping a gold mention is enough",
    help="sharing a character with a gold mention is enough.",
    not_with=(*BC_EVALUATE_TITLES, *BC5CDR_TITLES, *CLINICAL_TITLES, *SEQEVAL_TITLES),
)


def _list_locations(mentions: list[Mention]) -> list[Hashable]:
    return [(each.section, each.spans[0] if len(each.spans) == 1 else frozenset(each.spans)) for each in mentions]


def _index_by_span(mentions: list[Mention]) -> MentionsByKey:
    return dict(zip(_list_locations(mentions), mentions, strict=True))


def _describe_location(mention: Mention) -> str:
    return f"the mention at {format_offsets(mention)}"


def _add_matches(scored: DocumentScore, pairs: list[tuple[Mention, Mention]]) -> DocumentScore:
    """Return the score in which these missed and spurious mentions match each other."""
    rest, matched = drop_pairs(scored, pairs), scored.matched + pairs
    counts = Counts.from_outcomes(tp=len(matched), fp=len(rest.spurious), fn=len(rest.missed))
    return replace(rest, matched=matched, counts=counts)


def find_impossible_spans(mentions: Iterable[Mention]) -> list[Problem]:
    return [
        Problem(mention.place, f"{start} to {end} is not a span. Expected a start of 0 or more, then a greater end.")
        for mention in mentions
        for start, end in mention.spans
        if not 0 <= start < end
    ]


def drop_possible_spans(scorer: Scorer, scored: DocumentScore) -> DocumentScore:
    """Count a document's mentions by type, and drop them, unless `find_impossible_spans` must warn of a mistake."""
    counted = replace(scored, types=scorer.count_types(scored), matched=[])
    return (
        counted if find_impossible_spans(scored.missed + scored.spurious) else replace(counted, missed=[], spurious=[])
    )


class MentionScorer(Scorer):
    compats_skipping_unanswered = (BC_EVALUATE_2,)

    def prepare(self) -> None:
        self.types = EntityTypes(self.pairs.gold.types, self.pairs.predicted.types, self.options)
        self.warnings += self.types.warnings
        gold, predicted = ({*filter(None, names)} for names in (self.types.of_gold, self.types.of_predictions))
        self._several_types = self.types.are_compared and len(gold | predicted) > 1
        self._some_untyped = "" in self.types.of_gold | self.types.of_predictions
        if self._some_untyped and self.types.left_out:
            self.warn("", "Mentions without a type cannot be chosen by type, so all of them are scored.")
        self._by_span_alone: set[str] = set()  # the documents in which types decided nothing
        self._one_side_untyped = not (gold and predicted)
        self._type_names = gold | predicted
        self._only_type = min(self._type_names) if len(self._type_names) == 1 else ""
        self._respelt = {written for written, name in self.types.reported.items() if written != name}
        self._found_classes, self._missed_classes = Counter[str](), Counter[str]()

    def _select_mentions(self, document: Document) -> list[Mention]:
        mentions = self.types.select(document.mentions)
        if self.compat == SEQEVAL_STRICT:  # it drops a mention that begins with I-
            mentions = [mention for mention in mentions if not mention.irregular_tags]
        # The parts of a composite mention only carry its identifiers. `is_part` is slow, so it is asked last.
        return [
            mention
            for mention in mentions
            if mention.spans and not ("CompositeRole" in mention.attributes and mention.is_part)
        ]

    def _index(self, mentions: list[Mention]) -> MentionsByKey:
        compared, several = self.types.compared, self._several_types
        types = [several and compared[mention.type] for mention in mentions]
        keys = list(zip(types, _list_locations(mentions), strict=True))
        if len(indexed := dict[Hashable, Mention](zip(keys, mentions, strict=True))) == len(mentions):
            return indexed
        return self.drop_repeats(zip(keys, mentions, strict=True), _describe_location)

    def _index_sides(
        self, id: str, gold: list[Mention], predicted: list[Mention]
    ) -> tuple[MentionsByKey, MentionsByKey]:
        if self._one_side_untyped or not self._several_types:
            keyed = _index_by_span(gold), _index_by_span(predicted)
            if len(keyed[0]) == len(gold) and len(keyed[1]) == len(predicted):
                self._by_span_alone.add(id)
                return keyed
        return self._index(gold), self._index(predicted)

    def find_faults(self) -> Iterator[Problem]:
        for pair in self.pairs if self.compat == SEQEVAL_STRICT else ():
            for mention in (*pair.gold.mentions, *pair.predicted.mentions):
                if mention.irregular_tags.strip("BI"):
                    yield Problem(mention.place, "strict IOB2 has only the tags B-, I- and O.")
        for pair in self.pairs if self.compat in BC_EVALUATE else ():
            if self.types.select(pair.gold.mentions):
                predicted = self._select_mentions(pair.predicted)
                keys, within = _list_locations(predicted), f"document {pair.gold.id}"
                yield from find_list_faults(predicted, keys, _describe_location, within, self.options.line_order)

    def score_document(self, pair: Pair) -> DocumentScore | None:
        scored = self._match(pair)
        if scored and self.options.type_map:
            self._found_classes.update(gold.type or predicted.type for gold, predicted in scored.matched)
            self._missed_classes.update(mention.type for mention in scored.missed)
        return scored

    def drop_items(self, scored: DocumentScore) -> DocumentScore:
        return drop_possible_spans(self, scored)

    def _match(self, pair: Pair) -> DocumentScore | None:
        id, wanted, answer = pair.gold.id, self._select_mentions(pair.gold), self._select_mentions(pair.predicted)
        needs_gold = self.compat and self.compat not in SEQEVAL_TITLES
        if (not wanted and (needs_gold or not answer)) or (self.skips_unanswered and not answer):
            return None
        if self.compat in CLINICAL_TITLES:
            return clinical_tracks.match_rows(id, wanted, answer, self.types)
        ranked = self.compat in BC_EVALUATE
        if ranked or self.options.cutoff:
            answer = sort_best_first(answer, format_offsets, self.options.line_order)
        gold, predicted = self._index_sides(id, wanted, answer)
        if self.options.cutoff:
            predicted = dict(list(predicted.items())[: self.options.cutoff])
        scored = match_keys(id, gold, predicted)
        scored.hits = [key in gold for key in predicted] if ranked else []
        if not (scored.missed and scored.spurious):
            return scored
        if self._several_types and self._some_untyped and id not in self._by_span_alone:
            scored = _add_matches(scored, self._match_same_spans(scored.missed, scored.spurious))
        if self.options.overlap:
            scored = _add_matches(scored, pair_overlapping(scored.missed, scored.spurious, self._types_agree))
        return scored

    def _types_agree(self, gold: Mention, predicted: Mention) -> bool:
        first, second = self.types.compared[gold.type], self.types.compared[predicted.type]
        return not self._several_types or first == second or not first or not second

    def _match_same_spans(self, missed: list[Mention], spurious: list[Mention]) -> list[tuple[Mention, Mention]]:
        waiting: dict[Hashable, list[Mention]] = {}
        for mention, location in zip(missed, _list_locations(missed), strict=True):
            waiting.setdefault(location, []).append(mention)
        pairs = []
        # A prediction without a type fits any gold, so it chooses last.
        for mention in sorted(spurious, key=lambda each: not each.type):
            candidates = waiting.get(_list_locations([mention])[0], [])
            for index, candidate in enumerate(candidates):
                if self._types_agree(candidate, mention):
                    pairs.append((candidates.pop(index), mention))
                    break
        return pairs

    def compute_figures(self, documents: Sequence[DocumentScore]) -> Figures:
        figures = {"micro": compute_micro_average(documents, self.compat), "macro": compute_macro_average(documents)}
        if self.compat in BC_EVALUATE:
            curves.add_average_precision(figures, documents)
        # Only the mistakes are checked, because they are fewer and an impossible span hardly ever matches.
        self.warnings += find_impossible_spans(mention for each in documents for mention in each.missed + each.spurious)
        rows = build_type_rows(document.types for document in documents) if self._type_names else {}
        figures["types"] = hide_unknown_figures(rows, hide_precision=not (self.types.are_compared or self._only_type))
        if self.options.type_map:
            found, missed = self._found_classes, self._missed_classes
            figures["classes"] = {
                name: {"tp": found[name], "fn": missed[name], "recall": ratio(found[name], found[name] + missed[name])}
                for name in sorted(found + missed)
            }
        return figures

    def get_type_name(self, item: Mention) -> str:
        return self.types.reported[item.type] or self._only_type

    def list_official_scorers(self) -> tuple[str, ...]:
        # The gold of a pair may have the predictions' sections.
        sides = self.pairs.gold, self.pairs.predicted
        if not self.options.cutoff:
            has_tokens = any(side.has_tokens for side in sides)
            if has_tokens and any(section.tokens for pair in self.pairs for section in pair.gold.sections):
                return (SEQEVAL, SEQEVAL_STRICT)
            if clinical := clinical_tracks.list_scorers(self.types):
                return clinical
        is_typed = not self._some_untyped and self.types.are_compared and not self.options.cutoff
        has_text = any(side.text_hashes for side in sides) and any(pair.gold.has_text for pair in self.pairs)
        return (BC5CDR if is_typed and has_text else BC_EVALUATE_3,)

    def explain_differences(self, pair: Pair, scored: DocumentScore | None, compat: str) -> Iterator[str]:
        if scored is None or compat in CLINICAL_TITLES:
            yield from clinical_tracks.explain_differences(scored)
            return
        both_sides = pair.gold.mentions + pair.predicted.mentions
        if compat == SEQEVAL_STRICT and any(each.irregular_tags for each in both_sides):
            yield "It drops a mention that begins with an I- tag; here that tag begins a mention."
        if not scored.counts.gold and compat not in SEQEVAL_TITLES:
            yield DROPS_WITHOUT_GOLD
            return
        if self.options.overlap and any(gold.spans != predicted.spans for gold, predicted in scored.matched):
            yield "It takes exact spans only; here an overlap is enough."
        if compat not in BC_EVALUATE:
            if self._respelt and any(each.type in self._respelt for each in both_sides):
                yield "It tells apart two spellings of a type, such as Disease and DISEASE; here they are one."
        elif self._several_types and scored.id not in self._by_span_alone:
            mentions = [*scored.missed, *scored.spurious, *[gold for gold, _ in scored.matched]]
            if len(_index_by_span(mentions)) < len(mentions):
                yield "It does not compare types; here a mention of the wrong type is wrong."


class MentionExaminer(Examiner):
    near_miss_faults = (WRONG_BOUNDARY, WRONG_TYPE)

    def find_near_misses(self, scored: DocumentScore) -> list[NearMiss]:
        return near_misses(scored)

    def describe_items(self, items: Sequence[Mention], locator: Locator, are_predicted: bool) -> list[ReportItem]:
        # A run has very many mentions, so each item is built in one step.
        described, types, document = [], self.scored_types, locator.document
        for mention in items:
            places = list_places(mention)
            text = get_text_at(document, places) or mention.text or format_places(places)
            confidence, line = (get_confidence(mention), mention.place) if are_predicted else (None, "")
            described.append(ReportItem(text, types[mention.type], mention.type, places, "", confidence, line))
        return described

    def build_curve(self, findings: Sequence[Finding]) -> ReportCurve | None:
        curve = super().build_curve(findings)
        # With overlaps, dropping a prediction frees its gold mention for another, so the points would not be scores.
        return curve if curve or self.score.options.overlap else build_confidence_curve(findings)


class Mentions(TaskKind):
    name = "mentions"

    scorer = MentionScorer
    options = (*TYPE_OPTIONS, OVERLAP, UNANSWERED, LINE_ORDER, CUTOFF)
    official_scorers = BC_EVALUATE_TITLES | BC5CDR_TITLES | CLINICAL_TITLES | SEQEVAL_TITLES
    fallback_kind = "concepts"

    gold_content = "mentions"
    upload_help = "Any format of mentions, such as JSON Lines, PubTator, BioC or brat's standoff."
    warns_of_unknown_types = True

    examiner = MentionExaminer
    scoring_note = "A prediction without a type matches on its span."

    def explain_missing_layer(self, collection: Collection) -> str:
        message = super().explain_missing_layer(collection)
        if collection.format in FORMATS and FORMATS[collection.format].may_be_texts_alone:
            message += " A row of mentions is like: 26094, a tab, then T:27:37."
        return message

    def find_run_warnings(self, answers: Sequence[Document], dataset_size: int) -> list[Problem]:
        return find_impossible_spans(mention for document in answers for mention in document.mentions)

    def describe_options(self, options: Options) -> list[str]:
        return ["overlapping spans" if options.overlap else "exact spans", *super().describe_options(options)]

    def build_tables(self, score: Score) -> list[FigureTable]:
        tables = super().build_tables(score)
        if classes := score.figures.get("classes"):
            tables.append(FigureTable("Gold class", list(classes.items()), ("tp", "fn", "recall")))
        return tables

    def list_details(self, document: DocumentScore) -> list[tuple[str, str]]:
        near = near_misses(document)
        unpaired = drop_pairs(document, near)
        return [
            *super().list_details(replace(document, missed=[], spurious=[])),
            *((each.fault, self._format_both(each.gold, each.predicted)) for each in near),
            *super().list_details(replace(unpaired, matched=[])),
        ]

    def format_match(self, gold: Mention, predicted: Mention) -> str:
        if gold.spans != predicted.spans:
            return self._format_both(gold, predicted)
        return super().format_match(gold, predicted)

    def _format_both(self, gold: Mention, predicted: Mention) -> str:
        return f"{self.format_item(predicted)}  for  {self.format_item(gold)}"
