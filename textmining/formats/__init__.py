"""The table of formats that are read; `writing` has that of those written. Nothing here imports Django."""

from collections.abc import Callable

from textmining.formats import (
    becalm,
    bioc,
    chemdner,
    conll,
    drugprot,
    jsonl,
    label_studio,
    medprocner,
    plain,
    pubannotation,
    pubmed,
    pubtator,
    standoff,
)
from textmining.model import Collection

# Each takes a file's text and its name.
READERS: dict[str, Callable[[str, str], Collection]] = {
    "bioc-xml": bioc.read_xml,
    "bioc-json": bioc.read_json,
    "pubtator": pubtator.read,
    "becalm-json": becalm.read_json,
    "becalm-tsv": becalm.read_tsv,
    "chemdner": chemdner.read,
    "pubannotation": pubannotation.read,
    "standoff": standoff.read,
    "jsonl": jsonl.read,
    "conll": conll.read,
    "label-studio": label_studio.read,
    "drugprot": drugprot.read,
    "medprocner": medprocner.read,
    "pubmed-xml": pubmed.read,
    "text": plain.read,
}
