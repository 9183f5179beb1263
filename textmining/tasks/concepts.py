"""The task kind `concepts`: list what each document is about, by identifier or by name, without offsets."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from textmining.analysis.examiner import Examiner
from textmining.analysis.findings import Locator, ReportItem, get_text_at
from textmining.files.syntax import quote_value
from textmining.files.tables import escape_formulas
from textmining.identifiers import join_identifiers, split_identifiers
from textmining.model import Collection, Document, Fault, FormatError, Mention, Problem, normalise_type
from textmining.scoring.entity_types import EntityTypes
from textmining.scoring.label_lists import ListLayout
from textmining.scoring.measures import F1, MEAN_MEASURES, PRECISION, RECALL
from textmining.scoring.options import (
    BC5CDR,
    BC5CDR_TITLES,
    BC_EVALUATE,
    BC_EVALUATE_2,
    BC_EVALUATE_3,
    BC_EVALUATE_TITLES,
    LINE_ORDER,
    TYPE_OPTIONS,
    UNANSWERED,
    Option,
    Options,
)
from textmining.scoring.overlaps import WRONG_TYPE, NearMiss
from textmining.scoring.pairs import Pair
from textmining.scoring.prediction_order import find_list_faults
from textmining.scoring.results import Counts, DocumentScore, Figures, Score
from textmining.scoring.scorer import DROPS_WITHOUT_GOLD, Scorer, hide_unknown_figures
from textmining.scoring.vocabulary import Concept, normalise_term
from textmining.tasks.base import TaskKind

_NO_CONCEPT = ("-1", "-", "")
BY = Option(
    "by",
    "A prediction counts by",
    str,
    help="match predictions by their identifier or by their name.",
    choices={"identifier": "its identifier", "name": "its name"},
    when_unset="its identifier, or else its name",
)


class _Term(NamedTuple):
    item: Mention  # its text is the term as it is shown
    key: str
    type: str  # the type that is compared; an empty one matches any
    accepts: frozenset[str] = frozenset()  # for a gold term, the keys of the predictions that match it


def format_hit(gold: Mention, predicted: Mention) -> str:
    """Write a hit as CTD's reports do: the returned term, an arrow, and the curated term."""
    return f"{predicted.text}-->{gold.text}"


class ConceptScorer(Scorer):
    compats_skipping_unanswered = (BC_EVALUATE_2,)

    def prepare(self) -> None:
        pairs, options = self.pairs, self.options
        self.types = EntityTypes(pairs.gold.types, pairs.predicted.types, options)
        self.warnings += self.types.warnings
        self._compares_as_written = self.compat is not None and not self.vocabulary
        # A mention counts by its identifiers. If no mention on its side has any, it counts by its text.
        self._gold_is_linked = any(each.identifiers for pair in pairs for each in pair.gold.mentions)
        self._run_is_linked = any(each.identifiers for pair in pairs for each in pair.predicted.mentions)
        self._wanted = {normalise_type(name) for name in options.types}

    def _key(self, term: str) -> str:
        if not self._compares_as_written:
            return normalise_term(term)
        return f"MESH:{term}" if self.compat == BC5CDR and ":" not in term else term

    def _list_identifiers(self, mention: Mention) -> list[str]:
        if self.compat == BC5CDR and _is_ignored_by_bc5cdr(mention):
            return []
        parts = split_identifiers(mention.identifiers, only_at_bars=self._compares_as_written)
        return [part for part in parts if part not in _NO_CONCEPT]

    def _iterate_terms(self, document: Document, is_linked: bool, by_name: bool) -> Iterator[tuple[Mention, str]]:
        for mention in self.types.select(document.mentions):
            is_name = by_name or not (mention.identifiers or (mention.spans and is_linked))
            if is_name and mention.text.strip() not in _NO_CONCEPT:
                yield mention, mention.text.strip()
            else:
                yield from ((mention, identifier) for identifier in self._list_identifiers(mention))

    def _look_up(self, mention: Mention, term: str) -> list[Concept] | None:
        """Return the vocabulary's concepts for a term, or None if all of them have types that are not scored."""
        concepts = self.vocabulary.look_up(term, self.types.reported[mention.type])
        if self._wanted and concepts and not mention.type:
            return [concept for concept in concepts if normalise_type(concept.type) in self._wanted] or None
        return concepts

    def _list_gold_terms(self, document: Document) -> list[_Term]:
        terms: dict[tuple[str, str], _Term] = {}
        for mention, term in self._iterate_terms(document, self._gold_is_linked, by_name=False):
            # A list gives the curated name beside the identifier; a mention's text is only one way to write it.
            name = "" if mention.spans or len(self._list_identifiers(mention)) > 1 else mention.text.strip()
            if (concepts := self._look_up(mention, term)) is None:
                continue
            if self.vocabulary and not concepts and name:
                concepts = self._look_up(mention, name) or []
            accepts = {self._key(term), self._key(name or term)}.union(*(concept.keys() for concept in concepts))
            type, key = self.types.reported[mention.type], self._key(term)
            if len(concepts) == 1:
                [concept] = concepts
                type, key, name = type or concept.type, normalise_term(concept.identifier), name or concept.name
            identity = (self.types.compared[mention.type], key)
            if identity not in terms:
                if self.vocabulary and not concepts:
                    self.warn(mention.place, f"{quote_value(term)} is not in the vocabulary, so no synonym can hit it.")
                item = _build_item(mention, name or term, type, term)
                terms[identity] = _Term(item, key, identity[0], frozenset(accepts))
        return list(terms.values())

    def _list_predicted_terms(self, document: Document) -> list[_Term]:
        terms: dict[tuple[str, str], _Term] = {}
        is_linked = self._run_is_linked or self.options.by == "identifier"
        for mention, term in self._iterate_terms(document, is_linked, by_name=self.options.by == "name"):
            if self._wanted and not mention.type and self._look_up(mention, term) is None:
                continue
            type, key = self.types.compared[mention.type], self._key(term)
            if (type, key) not in terms:
                terms[type, key] = _Term(_build_item(mention, term, self.types.reported[mention.type], term), key, type)
        return list(terms.values())

    def find_faults(self) -> Iterator[Problem]:
        for pair in self.pairs if self.compat in BC_EVALUATE else ():
            if self.types.select(pair.gold.mentions):
                listed = [each for each in self.types.select(pair.predicted.mentions) if not each.spans]
                keys, within = [tuple(each.identifiers) or each.text for each in listed], f"document {pair.gold.id}"
                yield from find_list_faults(listed, keys, _quote_term, within, self.options.line_order)

    def score_document(self, pair: Pair) -> DocumentScore | None:
        gold_terms, predicted = self._list_gold_terms(pair.gold), self._list_predicted_terms(pair.predicted)
        if (not gold_terms and (self.compat or not predicted)) or (self.skips_unanswered and not predicted):
            return None
        scored = DocumentScore(pair.gold.id, Counts(0, 0, 0, 0), answered=bool(predicted))
        by_key: dict[str, list[int]] = {}
        for index, term in enumerate(predicted):
            by_key.setdefault(term.key, []).append(index)
        right_types: dict[int, str] = {}  # from the index of a right prediction to the type of its gold term
        shown_as_hit: set[int] = set()
        for gold in gold_terms:
            found = [index for key in gold.accepts & by_key.keys() for index in by_key[key]]
            if found := [index for index in found if not gold.type or predicted[index].type in ("", gold.type)]:
                right_types |= dict.fromkeys(found, gold.item.type)
                best = min(found, key=lambda index: (index in shown_as_hit, index))
                shown_as_hit.add(best)
                scored.matched.append((gold.item, predicted[best].item))
            else:
                scored.missed.append(gold.item)
        # Two synonyms of one concept are one hit; one synonym of two concepts is one right answer.
        right = min(len(scored.matched), len(right_types))
        scored.counts = Counts(len(gold_terms), len(scored.matched), len(predicted), right)
        credited = shown_as_hit.union(sorted(right_types.keys() - shown_as_hit)[: right - len(shown_as_hit)])
        scored.spurious = [term.item for index, term in enumerate(predicted) if index not in credited]
        types = [right_types.get(index) or self._find_type(term.item) for index, term in enumerate(predicted)]
        scored.types = _count_by_type(scored, Counter(types), Counter(types[index] for index in right_types))
        return scored

    def _find_type(self, item: Mention) -> str:
        if item.type or not self.vocabulary:
            return item.type
        types = {concept.type for concept in self.vocabulary.look_up(item.text)}
        return types.pop() if len(types) == 1 else ""

    def compute_figures(self, documents: Sequence[DocumentScore]) -> Figures:
        spellings: dict[str, str] = {}
        for name in (name for document in documents for name in document.types):
            spellings.setdefault(normalise_type(name), name)
        type_names = [*filter(None, spellings.values())]
        for document in documents:
            if len(type_names) <= 1:  # all of one type, or of none
                document.types = {"".join(type_names): document.counts}
                continue
            rows: dict[str, list[Counts]] = {}
            for name, counts in document.types.items():
                rows.setdefault(spellings[normalise_type(name)], []).append(counts)
            document.types = {name: Counts.total(parts) for name, parts in rows.items()}
        total = Counts.total(document.counts for document in documents)
        if total.gold and total.predicted and not total.gold_matched and not self.vocabulary:
            self.warn("", "Nothing matched. If one side has names and the other identifiers, give a vocabulary.")
        figures = super().compute_figures(documents)
        hits = {each.id: [format_hit(*pair) for pair in each.matched] for each in documents if each.matched}
        return figures | {"types": hide_unknown_figures(figures["types"]), "hits": hits}

    def list_official_scorers(self) -> tuple[str, ...]:
        """Return none where names are compared, because the CTD track's scorer was never published."""
        if self.vocabulary or self.options.by == "name" or not (self._gold_is_linked and self._run_is_linked):
            return ()
        is_located = any(mention.spans for pair in self.pairs for mention in pair.gold.mentions)
        return (BC5CDR if is_located and self.types.are_compared else BC_EVALUATE_3,)

    def explain_differences(self, pair: Pair, scored: DocumentScore | None, compat: str) -> Iterator[str]:
        if scored is None:
            return
        if not scored.counts.gold:
            yield DROPS_WITHOUT_GOLD
        elif compat == BC5CDR and any(map(_is_ignored_by_bc5cdr, (*pair.gold.mentions, *pair.predicted.mentions))):
            yield "In BioC it reads only the infons MESH and OMIM; here CHEBI and the others count too."
        elif compat == BC5CDR:
            yield "It takes types and identifiers as written; here letter case is ignored, and A+B is two concepts."
        else:
            yield "It compares identifiers as written, without types; here letter case and MESH: make no difference."


def _build_item(source: Mention, text: str, type: str, term: str) -> Mention:
    identifiers = [term] if term in join_identifiers(source.identifiers) else []
    return Mention(0, [], text, type, identifiers, source.score, place=source.place)


def _quote_term(mention: Mention) -> str:
    return quote_value(join_identifiers(mention.identifiers) or mention.text)


def _is_ignored_by_bc5cdr(mention: Mention) -> bool:
    """Return whether the BC5CDR kit ignores this mention's identifiers, as it does all but MESH and OMIM."""
    return bool(mention.identifiers) and mention.identifier_key not in ("", "MESH", "OMIM")


def _count_by_type(scored: DocumentScore, predicted: Counter[str], right_types: Counter[str]) -> dict[str, Counts]:
    hit = Counter(gold.type or predicted.type for gold, predicted in scored.matched)
    missed = Counter(gold.type for gold in scored.missed)
    return {
        name: Counts(hit[name] + missed[name], hit[name], predicted[name], min(hit[name], right_types[name]))
        for name in hit + missed + predicted
    }


class ConceptExaminer(Examiner):
    near_miss_faults = (WRONG_TYPE,)

    def find_near_misses(self, scored: DocumentScore) -> list[NearMiss]:
        unpaired = {normalise_term(each.text): each for each in scored.spurious}
        found = []
        for gold in scored.missed:
            for key in map(normalise_term, (gold.text, *gold.identifiers)):
                if key in unpaired and unpaired[key].type != gold.type:
                    found.append(NearMiss(gold, unpaired.pop(key), WRONG_TYPE))
                    break
        return found

    def describe_mention(self, mention: Mention, locator: Locator) -> ReportItem:
        places = locator.find_concept(mention)
        words = get_text_at(locator.document, places[:1])
        detail = words if words.casefold() != mention.text.casefold() else ""
        return ReportItem(mention.text, mention.type, mention.type, places, detail)


class Concepts(TaskKind):
    name = "concepts"

    scorer = ConceptScorer
    measures = (RECALL, F1, PRECISION, *MEAN_MEASURES)
    options = (*TYPE_OPTIONS, BY, UNANSWERED, LINE_ORDER)
    official_scorers = BC_EVALUATE_TITLES | BC5CDR_TITLES
    takes_vocabulary = True
    needs_identifiers = True

    list_layout = ListLayout(
        "term name concept conceptname item text actor genesymbol symbol chemicalname diseasename", holds_concepts=True
    )
    gold_content = "concepts"
    upload_help = "Rows of a document and a name or an identifier, or any format of mentions with identifiers."

    examiner = ConceptExaminer
    groups_mentions = True

    def build_list_rows(self, documents: Sequence[Document]) -> list[tuple[str, ...]]:
        rows: list[tuple[str, ...]] = [("document", "type", "name", "identifier")]
        mentions = [(document.id, mention) for document in documents for mention in document.mentions]
        is_linked = any(mention.identifiers for _, mention in mentions)
        for id, mention in mentions:
            # Where mentions have identifiers, those are the concepts, and the words in the text are not.
            name = "" if mention.spans and is_linked else mention.text
            identifiers = [each for each in split_identifiers(mention.identifiers) if each != "-1"]
            if name and not identifiers:
                identifiers = [""]
            rows += [(id, mention.type, name, escape_formulas(identifier)) for identifier in identifiers]
        return rows

    def check_file(self, collection: Collection, name: str) -> None:
        documents = collection.documents
        has_concept = any(each.text or each.identifiers for document in documents for each in document.mentions)
        if not has_concept and any(document.mentions for document in documents):
            raise FormatError(Fault.MISSING, name, "it holds only offsets. A concept needs a name or an identifier.")
        super().check_file(collection, name)

    def describe_options(self, options: Options) -> list[str]:
        return [f"by {options.by}"] if options.by else []

    def list_synonym_hits(self, score: Score) -> list[str]:
        pairs = [pair for document in score.documents for pair in document.matched]
        hits = [format_hit(gold, predicted) for gold, predicted in pairs if _is_synonym(gold, predicted)]
        return list({hit.casefold(): hit for hit in hits}.values())

    def format_match(self, gold: Mention, predicted: Mention) -> str:
        return format_hit(gold, predicted)


def _is_synonym(gold: Mention, predicted: Mention) -> bool:
    """Letter case and a prefix such as MESH: do not make a synonym."""
    return gold.text.casefold().rpartition(":")[2] != predicted.text.casefold().rpartition(":")[2]
