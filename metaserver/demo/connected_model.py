"""The function that the demo's connected server runs, as a team would write one."""

import os
from pathlib import Path

from metaserver.demo import DICTIONARY_VARIABLE, SAMPLE_DICTIONARY
from textmining.providers import ServedText
from textmining.reference.taggers import DictionaryTagger, read_dictionary

_tagger = DictionaryTagger(read_dictionary(Path(os.environ.get(DICTIONARY_VARIABLE, SAMPLE_DICTIONARY)))[0])


def annotate(text: str) -> list[tuple[int, int, str]]:
    return [(each.init, each.end, each.term.type) for each in _tagger(ServedText("", "", text))]
