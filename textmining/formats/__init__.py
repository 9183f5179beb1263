"""The table of formats that are read; `writing` has that of those written. Nothing here imports Django."""

from collections.abc import Callable

from textmining.formats import becalm, drugprot, label_studio, medprocner, plain, pubmed, pubtator
from textmining.formats.bioc import reader
from textmining.formats.chemdner import reader as chemdner
from textmining.formats.conll import reader as conll
from textmining.formats.jsonl import reader as jsonl
from textmining.formats.pubannotation import reader as pubannotation
from textmining.formats.standoff import reader as standoff
from textmining.model import Collection

# Each takes a file's text and its name.
READERS: dict[str, Callable[[str, str], Collection]] = {
    "bioc-xml": reader.read_xml,
    "bioc-json": reader.read_json,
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
