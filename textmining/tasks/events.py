"""The task kind `events`: extract nested events on given proteins, as in the BioNLP'09 shared task."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property

from msgspec.structs import replace

from textmining.analysis.examiner import Examiner
from textmining.analysis.findings import Locator, ReportItem
from textmining.files.format import FORMATS
from textmining.files.layout import build_whole_text
from textmining.model import Collection, Document, Mention, Problem
from textmining.scoring.event_graph import (
    BINDING,
    EVENT_TYPES,
    MODIFICATIONS,
    PROTEIN,
    REGULATIONS,
    SIMPLE,
    Graph,
    Validation,
)
from textmining.scoring.event_matching import (
    Matcher,
    apply_representatives,
    choose_representatives,
    decompose,
    reduce_to_subtasks,
)
from textmining.scoring.measures import TYPE_MACRO, TYPE_WEIGHTED
from textmining.scoring.options import BIONLP09, UNANSWERED, Option, Options
from textmining.scoring.overlaps import WRONG_BOUNDARY, WRONG_TYPE, NearMiss, drop_pairs, near_misses, pair_overlapping
from textmining.scoring.pairs import Pair
from textmining.scoring.results import Counts, DocumentScore, Figures, FigureTable, Score
from textmining.scoring.scorer import Scorer
from textmining.tasks.base import Layer, TaskKind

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
WRONG_ARGUMENTS = "wrong arguments"
SUBTASKS = Option(
    "subtasks",
    "Subtasks",
    str,
    help="score these subtasks of BioNLP'09. The default is 1.",
    choices={"1": "1", "12": "1 and 2", "13": "1 and 3", "123": "1, 2 and 3"},
    when_unset="1",
)
APPROXIMATE_SPAN = Option(
    "approximate_span", "A span may be one word wider on each side", help="a span may be one word wider on each side."
)
APPROXIMATE_RECURSIVE = Option(
    "approximate_recursive", "An inner event needs only its Themes", help="an inner event needs only its Themes."
)
DECOMPOSE = Option("decompose", "Each argument is scored separately", help="score each argument separately.")


class EventScorer(Scorer):
    compats_skipping_unanswered = (BIONLP09,)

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
        for pair in (each for each in self.pairs if each.in_gold):
            gold, predicted = self._validated[pair.gold.id]
            if pair.gold.events and not any(each.type == PROTEIN for each in gold.graph.entities.values()):
                message = f"the gold of {pair.gold.id} gives no proteins. Is its .a1 file missing?"
                yield Problem(pair.gold.place, message)
                continue
            if self.options.approximate_span and pair.gold.events and not pair.gold.has_text:
                yield Problem(pair.gold.place, f"approximate spans need the text of {pair.gold.id}, its .txt file.")
            for side in (gold, predicted):
                yield from side.faults
                yield from side.minor_faults if self.compat else ()

    def score_document(self, pair: Pair) -> DocumentScore | None:
        if not pair.in_gold:
            self.warn(pair.predicted.place, f"document {pair.gold.id} is not in the gold; left out.")
            return None
        if self.skips_unanswered and not pair.in_predictions:
            return None
        sides = self._validated[pair.gold.id]
        self.warnings += [problem for side in sides for problem in side.minor_faults]
        gold, predicted = (reduce_to_subtasks(side.graph, self.options.subtasks) for side in sides)
        if self.options.decompose:
            gold, predicted = decompose(gold), decompose(predicted)
        chosen = choose_representatives(pair.gold.equivalences)
        gold, predicted = apply_representatives(gold, chosen), predicted.merge(chosen)
        if not gold.nodes and not predicted.nodes:
            return None
        matches = Matcher(gold, predicted, build_whole_text(pair.gold), self.options).list_matches()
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
        rows = {}
        for name, types in _ROWS.items():
            if "3" in self.options.subtasks or types[0] not in MODIFICATIONS:
                counts = (each.types[type] for each in documents for type in types if type in each.types)
                rows[name] = _build_row(Counts.total(counts))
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
    text = _describe_event(graph, id)
    return Mention(trigger.section, trigger.spans, text, node.type, id=own_id, place=graph.places[id])


def _describe_event(graph: Graph, id: str, depth: int = 3) -> str:
    """Write an event with its arguments, such as `blocks(Theme: binding(Theme: GAMMA), Cause: BETA)`."""
    if id not in graph.nodes:
        return graph.entities[id].mention.text or id
    node = graph.nodes[id]
    if not node.trigger:
        return _describe_event(graph, node.arguments[0].target, depth)
    arguments = (f"{each.role}: {_describe_event(graph, each.target, depth - 1)}" for each in node.arguments)
    return f"{_describe_event(graph, node.trigger)}({', '.join(arguments) if depth else '…'})"


class EventExaminer(Examiner):
    near_miss_faults = (WRONG_ARGUMENTS, WRONG_BOUNDARY, WRONG_TYPE)

    def find_near_misses(self, scored: DocumentScore) -> list[NearMiss]:
        pairs = pair_overlapping(scored.missed, scored.spurious, self._have_same_trigger)
        found = [NearMiss(gold, predicted, WRONG_ARGUMENTS) for gold, predicted in pairs]
        unpaired = drop_pairs(scored, pairs)
        # A negation has its event's trigger, but is no attempt at that event. So the two sorts are paired apart.
        for is_modification in (False, True):
            missed = [each for each in unpaired.missed if (each.type in MODIFICATIONS) == is_modification]
            spurious = [each for each in unpaired.spurious if (each.type in MODIFICATIONS) == is_modification]
            for near in near_misses(replace(scored, missed=missed, spurious=spurious)):
                found.append(near._replace(fault=WRONG_TYPE) if near.gold.type != near.predicted.type else near)
        return found

    def _have_same_trigger(self, gold: Mention, predicted: Mention) -> bool:
        return gold.type == predicted.type and (self.score.options.approximate_span or gold.spans == predicted.spans)

    def describe_mention(self, mention: Mention, locator: Locator) -> ReportItem:
        return replace(super().describe_mention(mention, locator), detail=mention.text)

    def build_type_rows(self) -> dict[str, Figures]:
        return {
            name: _convert_row(row)
            for name, row in self.score["types"].items()
            if not _is_total(name) and (row["gold"] or row["predicted"])
        }


def _is_total(row_name: str) -> bool:
    return row_name.endswith("-TOTAL")


def _convert_row(row: Figures) -> Figures:
    """Turn a row of the official table into true positives, false positives and false negatives."""
    return Counts(*(row[name] for name in Counts._fields)).figures()


class Events(TaskKind):
    name = "events"
    layer = Layer.EVENTS

    scorer = EventScorer
    options = (UNANSWERED, SUBTASKS, APPROXIMATE_SPAN, APPROXIMATE_RECURSIVE, DECOMPOSE)
    official_scorers = {BIONLP09: "BioNLP'09 tools 1.0"}

    hands_out_given = True
    needs_given = True

    gold_content = "events"
    upload_help = "An .a2 file for each document: in one archive, or up to 100 chosen together."
    file_names_matter = True

    examiner = EventExaminer
    shows_arguments = True

    @property
    def text_formats(self) -> tuple[str, ...]:
        """Teams write their events into the files that they are given."""
        return self.gold_formats

    def get_micro_figures(self, score: Score) -> Figures:
        return _convert_row(score["total"])

    def explain_missing_layer(self, collection: Collection) -> str:
        is_made_for_events = collection.format in FORMATS and FORMATS[collection.format].made_for == "events"
        if not is_made_for_events and any(document.mentions for document in collection.documents):
            return f"it is {collection.format}, with no events. Name a folder of .a2 files."
        return super().explain_missing_layer(collection)

    def select_answers(self, run: Collection) -> list[Document]:
        """Leave out copies of the .txt and .a1 files that teams were given."""
        return [document for document in run.documents if not document.place.endswith((".txt", ".a1"))]

    def build_stand_in_gold(self, text: Document, predicted: Document) -> Document:
        return Document(text.id, text.sections, [each for each in text.mentions if each.type == PROTEIN])

    def describe_options(self, options: Options) -> list[str]:
        phrases = {
            "task 1" if options.subtasks == "1" else f"tasks {', '.join(options.subtasks)}": True,
            "strict": not (options.approximate_span or options.approximate_recursive),
            "approximate span": options.approximate_span,
            "approximate recursive": options.approximate_recursive,
            "decomposed": options.decompose,
        }
        return [phrase for phrase, applies in phrases.items() if applies]

    def build_tables(self, score: Score) -> list[FigureTable]:
        rows, columns = score["types"], (*Counts._fields, "precision", "recall", "f1")
        means = self.label_averages({name: score[name] for name in (TYPE_MACRO, TYPE_WEIGHTED)})
        return [FigureTable("Type", [*rows.items(), *means], columns, bold_rows=list(filter(_is_total, rows)))]

    def format_item(self, item: Mention) -> str:
        return f"{item.id} {item.text} [{item.type}]"
