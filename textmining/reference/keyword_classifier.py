"""Finds an article's class, methods and action terms for the reference server, by keywords or from gold."""

import re
from collections.abc import Iterable

from textmining.identifiers import join_identifiers
from textmining.model import Document, Label
from textmining.protocols import bioc
from textmining.protocols.base import ACTION_TERM
from textmining.providers import ServedText, build_served_text
from textmining.reference.taggers import Term
from textmining.scoring.act import read_truth

_INTERACTS = re.compile(r"\b(interact\w*|binds?|binding|complex(es)?|two-hybrid|co-?immunoprecipitat\w+)\b", re.I)
_METHODS = {
    "MI:0018": r"two.hybrid",
    "MI:0019": r"co-?immunoprecipitat",
    "MI:0096": r"pull.?down",
    "MI:0107": r"surface plasmon resonance",
    "MI:0114": r"crystallograph|crystal structure",
    "MI:0416": r"fluorescence microscop",
}
_ACTIONS = {
    "expression": r"\bexpress",
    "activity": r"\bactivit|\binhibit",
    "binding": r"\bbind",
    "secretion": r"\bsecret|\breleas",
    "phosphorylation": r"phosphorylat",
}


class KeywordClassifier:
    def __init__(self, gold: Iterable[Document] = (), relevant: re.Pattern[str] | None = None) -> None:
        self._relevant = relevant or _INTERACTS
        self._gold = {build_served_text("", document.sections).on_one_line(): document for document in gold}

    def classify(self, text: ServedText) -> Label | None:
        if self._gold:
            said = ((read_truth(each.name), each.score) for each in self._known(text).labels)
            return next((Label(str(truth), score or 1.0) for truth, score in said if truth is not None), None)
        cues = len(self._relevant.findall(f"{text.title} {text.abstract}"))
        return Label(str(bool(cues)), 1 - 0.5**cues / 2 if cues else 0.75)

    def find_methods(self, text: ServedText) -> list[str]:
        """Return the methods' identifiers, the most likely first."""
        if self._gold:
            return list(dict.fromkeys(each.name for each in self._known(text).labels if each.name.startswith("MI:")))
        return _find_by_keywords(_METHODS, text)

    def find_concepts(self, text: ServedText) -> list[Term]:
        if self._gold:
            unlocated = (each for each in self._known(text).mentions if not each.spans)
            return [
                Term(each.text, bioc.normalize_category(each.type), join_identifiers(each.identifiers))
                for each in unlocated
            ]
        return [Term(name, ACTION_TERM) for name in _find_by_keywords(_ACTIONS, text)]

    def _known(self, text: ServedText) -> Document:
        return self._gold.get(text._replace(id="").on_one_line()) or Document("")


def _find_by_keywords(patterns: dict[str, str], text: ServedText) -> list[str]:
    counts = {name: len(re.findall(each, f"{text.title} {text.abstract}", re.I)) for name, each in patterns.items()}
    return sorted(filter(counts.get, counts), key=lambda name: -counts[name])
