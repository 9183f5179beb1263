"""The task kind `events`: extract nested events on given proteins, as in the BioNLP'09 shared task."""

from collections.abc import Sequence

from msgspec.structs import replace

from textmining.analysis.examiner import Examiner
from textmining.analysis.findings import Finding, ReportItem
from textmining.analysis.locations import Locator
from textmining.files.format import FORMATS, list_writable
from textmining.model import Collection, Document, Mention
from textmining.scoring.events.graph import MODIFICATIONS, PROTEIN
from textmining.scoring.events.scorer import EventScorer
from textmining.scoring.measures import TYPE_MACRO, TYPE_WEIGHTED
from textmining.scoring.options import BIONLP09, UNANSWERED, Option, Options
from textmining.scoring.overlaps import WRONG_BOUNDARY, WRONG_TYPE, NearMiss, drop_paired, near_misses, pair_overlapping
from textmining.scoring.results import Counts, DocumentScore, Figures, FigureTable, Score
from textmining.tasks.base import Layer, TaskKind

WRONG_ARGUMENTS = "wrong arguments"
SUBTASKS = Option(
    "subtasks",
    "Subtasks",
    str,
    help="the tasks.  [default: 1]",
    choices={"1": "1", "12": "1 and 2", "13": "1 and 3", "123": "1, 2 and 3"},
    when_unset="1",
)
APPROXIMATE_SPAN = Option(
    "approximate_span", "A span may be one word wider on each side", help="a span may be one word wider on each side."
)
APPROXIMATE_RECURSIVE = Option(
    "approximate_recursive", "An inner event needs only its Themes", help="an inner event needs only its Themes."
)
DECOMPOSE = Option("decompose", "Each argument is scored apart", help="score each argument apart.")


class EventExaminer(Examiner):
    near_miss_faults = (WRONG_ARGUMENTS, WRONG_BOUNDARY, WRONG_TYPE)

    def find_near_misses(self, scored: DocumentScore) -> list[NearMiss]:
        pairs = pair_overlapping(scored.missed, scored.spurious, self._have_same_trigger)
        found = [NearMiss(gold, predicted, WRONG_ARGUMENTS) for gold, predicted in pairs]
        missed, spurious = drop_paired(scored.missed, pairs, 0), drop_paired(scored.spurious, pairs, 1)
        # A negation has its event's trigger, but is no attempt at that event. So the two sorts are paired apart.
        for is_modification in (False, True):
            rest = replace(
                scored,
                missed=[each for each in missed if (each.type in MODIFICATIONS) == is_modification],
                spurious=[each for each in spurious if (each.type in MODIFICATIONS) == is_modification],
            )
            for near in near_misses(rest):
                found.append(near._replace(fault=WRONG_TYPE) if near.gold.type != near.predicted.type else near)
        return found

    def _have_same_trigger(self, gold: Mention, predicted: Mention) -> bool:
        return gold.type == predicted.type and (self.score.options.approximate_span or gold.spans == predicted.spans)

    def describe_mention(self, mention: Mention, locator: Locator) -> ReportItem:
        return replace(super().describe_mention(mention, locator), detail=mention.text)

    def build_type_rows(self, findings: Sequence[Finding]) -> dict[str, Figures]:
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

    upload_help = "An .a2 file for each document: in one archive, or up to 100 chosen together."
    file_names_matter = True

    examiner = EventExaminer
    shows_arguments = True

    @property
    def gold_formats(self) -> tuple[str, ...]:
        return tuple(list_writable("events"))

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
