"""The table of corpus formats. Plain Python: nothing here imports Django."""

import re
from collections.abc import Callable

from documents.formats import bioc, chemdner, plain, pubmed, pubtator, table
from documents.formats.model import Collection, Fault, FormatError
from documents.formats.syntax import decode, lines

READERS: dict[str, Callable[[str, str], Collection]] = {
    "bioc-xml": bioc.read_xml,
    "bioc-json": bioc.read_json,
    "pubtator": pubtator.read,
    "chemdner": chemdner.read,
    "pubmed-xml": pubmed.read,
    "text": plain.read,
}
_FORMAT_OF_SUFFIX = {"xml": "bioc-xml", "json": "bioc-json", "tsv": "chemdner", "csv": "chemdner"}


def recognise(text: str, name: str) -> str:
    head = text[:200_000].lstrip()
    if re.match(r"<[?!]|<(collection|document|Pubmed)", head):
        return "pubmed-xml" if re.search(r"<Pubmed(Book)?Article", head) else "bioc-xml"
    # A translated title opens with a square bracket too.
    if re.match(r"\{|\[\s*[{\]]", head):
        return "bioc-json"
    if any(pubtator.TEXT_LINE.match(line) and "|T|" not in line and "|A|" not in line for line in lines(head)):
        return "pubtator"
    if re.search(r"^[^\s|]+\|T\|(?!\d+\|)", head, re.MULTILINE) or re.match(r"(?![TA]\t)\S+\t\d+\t\d+\t", head):
        return "pubtator"
    if table.separator_of(head):
        return "chemdner"
    return _FORMAT_OF_SUFFIX.get(name.rpartition(".")[2].lower(), "text")


def read(data: bytes, name: str, format: str | None = None) -> Collection:
    text = decode(data)
    if "\0" in text:
        raise FormatError(Fault.ENCODING, "", "this is not UTF-8 text: it holds NUL bytes. Save it as UTF-8.")
    format = format or recognise(text, name)
    collection = READERS[format](text, name)
    collection.format = format
    return collection
