"""Reads a large XML file one record at a time."""

from collections.abc import Iterator
from itertools import chain

from lxml import etree

from textmining.files.file import File
from textmining.files.limits import MAX_PARTS, require_few, require_short
from textmining.files.syntax import XML_OPTIONS, describe_xml_error, refuse_entities


class XmlRecords:
    """Yields the elements that have one of the tags, and empties each afterwards. `root` keeps the other elements."""

    root: etree._Element

    def __init__(self, file: File, *tags: str) -> None:
        self._file, self._tags = file, tags
        self._parser = etree.XMLPullParser(("end",), tag=tags, encoding="utf-8", **XML_OPTIONS)
        self._previous: etree._Element | None = None
        self._characters = 0  # since the last record

    def __iter__(self) -> Iterator[etree._Element]:
        blocks, head = self._file.read_blocks(), ""
        while not head.strip() and (block := next(blocks, None)) is not None:
            head += block
        elements = 0
        try:
            for block in chain([head.lstrip()], blocks):
                self._feed(block)
                self._characters += len(block)
                yield from self._take_records()
                elements += block.count("</") + block.count("/>")
                if elements > MAX_PARTS and self._previous is not None:
                    elements = sum(1 for _ in self.root.iter())  # those of earlier records are gone
                require_few(elements, "", "XML elements")
                require_short(self._characters, "", "a document")
            self.root = self._close()
        except etree.XMLSyntaxError as error:
            raise describe_xml_error(error, head) from None
        yield from self._take_records()
        refuse_entities(self.root)

    def _feed(self, block: str) -> None:
        self._parser.feed(block.encode())
        # lxml passes over an undefined entity here, although the parser has stopped at it.
        for entry in self._parser.feed_error_log.filter_from_fatals():
            raise etree.XMLSyntaxError(entry.message, entry.type, entry.line, entry.column)

    def _close(self) -> etree._Element:
        try:
            return self._parser.close()
        except etree.XMLSyntaxError as error:
            if error.code == etree.ErrorTypes.ERR_DOCUMENT_END:  # libxml2 calls this extra content
                error.msg = "Premature end of data"
            raise

    def _take_records(self) -> Iterator[etree._Element]:
        for _, element in self._parser.read_events():
            if next(element.iterancestors(*self._tags), None) is not None:
                continue
            self.root, self._characters = element.getroottree().getroot(), 0
            refuse_entities(element)
            yield element
            # The parser may still add text after this element, so only the one before it can be removed.
            element.clear(keep_tail=True)
            previous, self._previous = self._previous, element
            parent = element.getparent()
            if parent is not None and previous is not None and previous in parent and previous.tag == element.tag:
                parent.remove(previous)
