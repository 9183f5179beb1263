"""The task kind `relations`: say which concepts or mentions of a document are related, and how."""

from collections.abc import Sequence
from itertools import product

from msgspec.structs import replace

from textmining.analysis.examiner import Examiner
from textmining.analysis.findings import Findings, ReportItem
from textmining.analysis.locations import Locator, SectionOffsets, get_text_at, list_places
from textmining.files.format import list_writable
from textmining.model import Document, Mention
from textmining.scoring.options import (
    BC5CDR,
    BC5CDR_TITLES,
    BIORED,
    DRUGPROT,
    IGNORE_TYPES,
    TYPES,
    UNANSWERED,
    Option,
)
from textmining.scoring.overlaps import WRONG_TYPE, NearMiss, pair_by_keys
from textmining.scoring.relations import RelationScorer, ScoredRelation, format_relation, is_directed
from textmining.scoring.results import DocumentScore, FigureTable, Score
from textmining.tasks.base import Layer, TaskKind

WRONG_DIRECTION, WRONG_ATTRIBUTE = "wrong direction", "wrong attribute"
UNDIRECTED = Option(
    "undirected",
    "The order of the arguments does not matter",
    help="the order of the arguments does not matter.",
    not_with=(BC5CDR,),
)
ATTRIBUTE = Option(
    "attribute",
    "Attribute that must be right too",
    str,
    help="compare this attribute too, such as novel.",
    when_unset="none",
    not_with=(BC5CDR, DRUGPROT),
)


class RelationExaminer(Examiner):
    near_miss_faults = (WRONG_TYPE, WRONG_DIRECTION, WRONG_ATTRIBUTE)

    def examine(self, scored: DocumentScore, gold: Document, predicted: Document) -> Findings | None:
        self._gold_locator = Locator(gold, gold)
        return super().examine(scored, gold, predicted)

    def find_near_misses(self, scored: DocumentScore) -> list[NearMiss]:
        def get_type(relation: ScoredRelation) -> str:
            return "" if self.score.options.ignore_types else relation.type

        return pair_by_keys(
            scored,
            (WRONG_ATTRIBUTE, lambda each: (each.argument_keys, get_type(each))),
            (WRONG_DIRECTION, lambda each: (frozenset(each.argument_keys), get_type(each))),
            (WRONG_TYPE, lambda each: frozenset(each.argument_keys)),
        )

    def describe_mention(self, mention: Mention, locator: Locator) -> ReportItem:
        """The item's places are one for each argument, in their order, or none if an argument is not in the text."""
        assert isinstance(mention, ScoredRelation)
        choices = [self._locate(argument, locator) for argument in mention.arguments]
        names = []
        for argument, found in zip(mention.arguments, choices, strict=True):
            words = get_text_at(locator.document, found[:1])
            is_concept = not argument.spans and words and words.casefold() != argument.text.casefold()
            names.append(f"{words} ({argument.text})" if is_concept else words or argument.text or argument.id)
        options = self.score.options
        text = format_relation(names, mention.value, is_directed(options.compat, options["undirected"]))
        return ReportItem(text, mention.type, mention.type, _choose_nearest(choices))

    def _locate(self, argument: Mention, locator: Locator) -> Sequence[SectionOffsets]:
        if argument.spans:
            return list_places(argument)[:1]
        return self._gold_locator.find_concept(argument) or locator.find_concept(argument)


def _choose_nearest(choices: Sequence[Sequence[SectionOffsets]]) -> tuple[SectionOffsets, ...]:
    """Choose a place for each argument. Two concepts are shown where the text names them closest together."""
    if not all(choices):
        return ()
    if len(choices) != 2:
        return tuple(places[0] for places in choices)
    return min(product(*choices), key=lambda pair: (abs(pair[0][0] - pair[1][0]), abs(pair[0][1] - pair[1][1])))


class Relations(TaskKind):
    name = "relations"
    layer = Layer.RELATIONS

    scorer = RelationScorer
    options = (
        TYPES._replace(label="Relation types scored"),
        IGNORE_TYPES._replace(label="Relation types are not compared"),
        UNDIRECTED,
        ATTRIBUTE,
        UNANSWERED,
    )
    official_scorers = BC5CDR_TITLES | {BIORED: "BioRED's scorer", DRUGPROT: "DrugProt's evaluation library"}
    implied_options = {key: {UNDIRECTED.name: True} for key in (BIORED, DRUGPROT)}
    takes_entities = True

    upload_help = "PubTator or BioC with relations, or rows like DrugProt's: document, type, Arg1:T1, Arg2:T2."
    warns_of_unknown_documents = True

    examiner = RelationExaminer
    links_places = True

    @property
    def gold_formats(self) -> tuple[str, ...]:
        """Formats that hold any relation come first. The others link only concepts, or only mentions."""
        return tuple(dict.fromkeys((*super().gold_formats, *list_writable("relations"))))

    def build_stand_in_gold(self, text: Document, predicted: Document) -> Document:
        stand_in = super().build_stand_in_gold(text, predicted)
        return replace(stand_in, mentions=stand_in.mentions or text.mentions)

    def build_tables(self, score: Score) -> list[FigureTable]:
        tables = super().build_tables(score)
        if rows := score.figures.get("entity_types"):
            tables.append(FigureTable("Entity types", list(rows.items()), list(score["micro"])))
        return tables
