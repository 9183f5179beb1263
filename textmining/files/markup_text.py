"""Extracts the text of an HTML page or of any XML file. No markup is kept, so none can reach a browser."""

import re
from collections.abc import Callable, Iterator
from pathlib import PurePath

from lxml import etree, html

from textmining.files.syntax import describe_line, normalise_line_ends, parse_xml
from textmining.model import Document, Fault, FormatError, title_and_abstract

Element = etree._Element
_PROLOGUE = r"\s*+(?>(?:(?:<\?.*?\?>|<!--.*?-->)\s*+)*)"
_HTML = re.compile(_PROLOGUE + r"<(?:!doctype\s+html|html|head|body)[\s>]", re.IGNORECASE | re.DOTALL)
_CORPUS_FORMAT = re.compile(r"<(?:passage|Pubmed(?:Book)?Article(?:Set)?|collection>\s*<source)[\s>/]")
_SPACES = re.compile(r"[ \t\r\n\f]+")
_BREAK = "\0"  # marks the edge of a block, since no text contains this character


def _split_names(words: str) -> frozenset[str]:
    return frozenset(words.split())


_INVISIBLE = _split_names("head title script style template noscript iframe object")
_BLOCKS = _split_names(
    """address article aside blockquote br caption dd details div dl dt figcaption figure footer form h1 h2 h3 h4 h5 h6
    header hr legend li main nav ol option p pre section summary table td th tr ul"""
)
_INLINE = _split_names(
    """a annotation b bold em emphasis ext-link hi i italic mark math monospace named-content sc span strong sub sup
    u underline xref"""
)
_XML_BLOCKS = _split_names("p para br sec title list list-item table tr td th")
_TITLES = _split_names("title article-title articletitle invention-title")
_PARAGRAPHS = _TITLES | {"p", "para"}
_RECORDS = _split_names("doc document article record patent abstract text item entry")


def detect_markup(text: str, name: str) -> str | None:
    """Return `html`, `xml`, or None for a file that one of the registered formats should read."""
    suffix, head = PurePath(name).suffix.lower(), text[:200_000]
    if suffix in (".html", ".htm", ".xhtml") or _HTML.match(head):
        return "html"
    is_xml = suffix in (".xml", ".nxml") or re.match(r"\s*<[?!]", head)
    return "xml" if is_xml and not _CORPUS_FORMAT.search(head) else None


def read_html(text: str, name: str) -> list[Document]:
    parser = html.HTMLParser(encoding="utf-8", remove_comments=True, remove_pis=True)
    # The parser would drop whatever follows </html>, which a browser shows.
    root = etree.fromstring(re.sub(r"(?i)</(?:body|html)\s*>", "", text).encode() or b" ", parser)
    if fatal := parser.error_log.filter_from_fatals():
        message = f"this HTML cannot be read to its end: {fatal[0].message.partition(',')[0].strip()}."
        raise FormatError(Fault.SYNTAX, f"line {fatal[0].line}", message)
    if root is None:
        return []
    title = _collapse_spaces(root.findtext("head/title") or "")
    lines = _extract_lines(root, lambda each: each.tag in _BLOCKS, lambda each: each.tag in _INVISIBLE)
    return _build_document(PurePath(name).stem, title, lines[1:] if lines[:1] == [title] else lines)


def read_xml(text: str, name: str) -> list[Document]:
    """Read one document, or several if the root holds nothing but records, such as <document id="...">."""
    if not text.strip():
        return []
    root = parse_xml(text)
    records = [(each, _find_id(each)) for each in root]
    if not (records and all(_get_tag_name(each) in _RECORDS and id for each, id in records) and not _is_mixed(root)):
        return _read_record(root, PurePath(name).stem)
    documents = []
    for record, id in records:
        for label in [each for each in record if _get_tag_name(each) in ("id", "pmid")]:
            label.text = None
        documents += _read_record(record, id, describe_line(record))
    return documents


def _find_id(record: Element) -> str:
    labels = (each.text for each in record if _get_tag_name(each) in ("id", "pmid"))
    return (record.get("id") or record.get("pmid") or next(labels, None) or "").strip()


def _read_record(root: Element, id: str, place: str = "") -> list[Document]:
    mixed = {each for each in root.iter() if _is_mixed(each) or _get_tag_name(each) in _PARAGRAPHS}

    def is_block(each: Element) -> bool:
        return _get_tag_name(each) in _XML_BLOCKS or (
            _get_tag_name(each) not in _INLINE and each.getparent() not in mixed
        )

    heading = next((each for each in root.iter() if _get_tag_name(each) in _TITLES and each is not root), None)
    # The title of a later section is not the document's.
    if heading is not None and _get_tag_name(heading) == "title" and heading.getparent() is not root:
        heading = heading if not "".join(map(str, heading.xpath("preceding::text()"))).strip() else None
    title = "" if heading is None else " ".join(_extract_lines(heading, is_block, lambda each: False))
    return _build_document(id, title, _extract_lines(root, is_block, lambda each: each is heading), place)


def _get_tag_name(element: Element) -> str:
    return str(element.tag).rpartition("}")[2].lower()


def _is_mixed(element: Element) -> bool:
    return any(text and text.strip() for text in (element.text, *(child.tail for child in element)))


def _collapse_spaces(text: str) -> str:
    return _SPACES.sub(" ", text).strip()


def _extract_lines(
    root: Element, is_block: Callable[[Element], bool], is_skipped: Callable[[Element], bool]
) -> list[str]:
    """Return a line for each block, with each run of white space as one space, as a browser shows it."""

    def pieces(element: Element, preformatted: bool) -> Iterator[str]:
        edge = _BREAK if is_block(element) else ""
        preformatted = preformatted or element.tag == "pre"
        yield edge
        if not is_skipped(element):
            for child in (None, *element):
                if child is not None:
                    yield from pieces(child, preformatted)
                text = (element.text if child is None else child.tail) or ""
                yield normalise_line_ends(text).replace("\n", _BREAK) if preformatted else text
        yield edge

    return [line for each in "".join(pieces(root, False)).split(_BREAK) if (line := _collapse_spaces(each))]


def _build_document(id: str, title: str, lines: list[str], place: str = "") -> list[Document]:
    """Build the document, unless it is empty. Without a title, the first line becomes the title, as in plain text."""
    if not title and lines:
        title, *lines = lines
    return [Document(id, title_and_abstract(title, "\n".join(lines)), place=place)] if title or place else []
