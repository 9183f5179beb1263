"""Reads CTD's vocabularies of genes, chemicals, diseases and action terms, and looks up their synonyms."""

import re
from collections.abc import Iterable
from functools import cached_property

from msgspec import Struct

from textmining.files.tables import normalise_heading, read_rows
from textmining.model import Fault, FormatError, normalise_type

# From the heading of a vocabulary's names to its entity type and the heading of its identifiers.
_LAYOUTS = {
    "genesymbol": ("gene", "geneid"),
    "chemicalname": ("chemical", "chemicalid"),
    "diseasename": ("disease", "diseaseid"),
    "typename": ("action_term", "code"),
}
_NAME_HEADING = re.compile(r"(?:gene.?symbol|(?:chemical|disease|type).?name)", re.IGNORECASE)
_OTHER_IDENTIFIERS = ("altgeneids", "altdiseaseids")
_OPTIONAL_PREFIX = re.compile(r"^(mesh|ncbigene|gene):(?=\S+$)")


def normalise_term(term: str) -> str:
    """Normalise a name or an identifier, so that two spellings of it are equal."""
    key = term.strip().replace("\xa0", " ").casefold()
    return _OPTIONAL_PREFIX.sub("", key) if ":" in key else key


class Concept(Struct, frozen=True, gc=False):
    type: str
    identifier: str
    name: str
    synonyms: tuple[str, ...] = ()
    other_identifiers: tuple[str, ...] = ()

    def keys(self) -> set[str]:
        return {normalise_term(term) for term in (self.identifier, self.name, *self.synonyms, *self.other_identifiers)}


class Vocabulary:
    def __init__(self, concepts: Iterable[Concept] = ()) -> None:
        self.concepts = list(concepts)

    def __bool__(self) -> bool:
        return bool(self.concepts)

    @cached_property
    def _by_own_term(self) -> dict[str, list[Concept]]:
        return _build_index((concept, (concept.identifier, concept.name)) for concept in self.concepts)

    @cached_property
    def _by_other_term(self) -> dict[str, list[Concept]]:
        return _build_index((concept, (*concept.synonyms, *concept.other_identifiers)) for concept in self.concepts)

    @cached_property
    def _types(self) -> set[str]:
        return {normalise_type(concept.type) for concept in self.concepts}

    def look_up(self, term: str, type: str = "") -> list[Concept]:
        """Return the concepts that have this identifier or name, or else those that have this synonym."""

        def find_in(index: dict[str, list[Concept]]) -> list[Concept]:
            found = index.get(normalise_term(term), [])
            return [each for each in found if normalise_type(each.type) == wanted] if wanted in self._types else found

        wanted = normalise_type(type)
        return find_in(self._by_own_term) or find_in(self._by_other_term)


def _build_index(entries: Iterable[tuple[Concept, Iterable[str]]]) -> dict[str, list[Concept]]:
    index: dict[str, list[Concept]] = {}
    for concept, terms in entries:
        for key in {normalise_term(term) for term in terms}:
            index.setdefault(key, []).append(concept)
    return index


def read_concepts(text: str) -> list[Concept]:
    """Read one of CTD's TSV or CSV downloads, which have their headings in a comment line."""
    header, separator, headings = _find_header(text)
    name_heading = next(heading for heading in headings if heading in _LAYOUTS)
    type, identifier_heading = _LAYOUTS[name_heading]
    name_at, identifier_at = headings.index(name_heading), headings.index(identifier_heading)
    synonyms_at = [index for index, each in enumerate(headings) if each.endswith("synonyms") or each == "genename"]
    others_at = [index for index, each in enumerate(headings) if each in _OTHER_IDENTIFIERS]
    concepts = []
    # The preamble is replaced with empty lines, so that messages give the right line numbers.
    body = "\n" * text.count("\n", 0, header.end()) + text[header.end() :]
    for place, cells in read_rows(body, separator):
        if cells[0].startswith("#"):
            continue
        if len(cells) > len(headings):
            raise FormatError(Fault.STRUCTURE, place, f"{len(cells)} columns under {len(headings)} headings.")
        cells += [""] * (len(headings) - len(cells))
        name, identifier = cells[name_at].strip(), cells[identifier_at].strip()
        if not name or not identifier:
            raise FormatError(Fault.MISSING, place, "a concept needs both a name and an identifier.")
        if identifier.lower() != identifier_heading:  # the headings again, in files that were joined
            synonyms, others = _split_terms(cells, synonyms_at), _split_terms(cells, others_at)
            concepts.append(Concept(type, identifier, name, synonyms, others))
    if not concepts:
        raise FormatError(Fault.MISSING, "", "the vocabulary has headings but no concept.")
    return concepts


def _split_terms(cells: list[str], columns: list[int]) -> tuple[str, ...]:
    return tuple(term.strip() for column in columns for term in cells[column].split("|") if term.strip())


def _find_header(text: str) -> tuple[re.Match[str], str, list[str]]:
    for line in re.finditer(r"[^\r\n]+", text[:100_000]):
        for separator in "\t,;|" if _NAME_HEADING.search(line[0]) else "":
            cells = line[0].rstrip(separator + " ").split(separator)
            headings = [normalise_heading(cell) for cell in cells]
            if any(name in headings and identifier in headings for name, (_, identifier) in _LAYOUTS.items()):
                return line, separator, headings
    message = (
        "this is not a CTD vocabulary, or its line of headings is gone. That line names DiseaseName and DiseaseID, "
        "ChemicalName and ChemicalID, GeneSymbol and GeneID, or TypeName and Code."
    )
    raise FormatError(Fault.STRUCTURE, "", message)
