"""PubMed XML, as efetch returns it."""

import re

from lxml import etree

from documents.formats.model import Collection, Document, Fault, FormatError, title_and_abstract
from documents.formats.syntax import line_of, parse_xml

RECORDS = ("PubmedArticle", "PubmedBookArticle")
_TITLES = ("*/Article/ArticleTitle", "*/ArticleTitle", "*/Article/VernacularTitle", "*/Book/BookTitle")


def read(text: str, name: str) -> Collection:
    return Collection([_document(record) for record in parse_xml(text).iter(*RECORDS)])


def _document(record: etree._Element) -> Document:
    if not (pmid := record.findtext("*/PMID", "").strip()):
        raise FormatError(Fault.MISSING, line_of(record), "the record has no PMID.")
    title = next(filter(None, (_flat(element) for path in _TITLES for element in record.iterfind(path))), "")
    parts = record.findall("*/Article/Abstract/AbstractText") or record.findall("*/Abstract/AbstractText")
    abstract = " ".join(filter(None, map(_labelled, parts)))
    return Document(pmid, title_and_abstract(title, abstract), place=line_of(record))


def _labelled(part: etree._Element) -> str:
    label = part.get("Label", "")
    return f"{label}: {_flat(part)}".rstrip() if label and label != "UNLABELLED" else _flat(part)


def _flat(element: etree._Element) -> str:
    """The text without inline markup or the indentation around MathML."""
    return re.sub(r"[ \t\r\n]+", " ", "".join(element.itertext())).strip(" ")
