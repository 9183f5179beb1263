"""Parses text, JSON, XML and numbers for all formats. Each error says where in the file it is."""

import html
import math
import re
import reprlib
from collections.abc import Callable
from typing import Any, TypeVar

import msgspec
from lxml import etree

from textmining.files.limits import refuse_empty_values
from textmining.model import Fault, FormatError

_shortener = reprlib.Repr()
_shortener.maxstring = 60
quote_value = _shortener.repr  # quotes a value for a message, and shortens a long one

T = TypeVar("T")
MAX_NESTING = 20
XML_OPTIONS: dict[str, Any] = {
    "resolve_entities": False,
    "no_network": True,
    "load_dtd": False,
    "remove_comments": True,
    "remove_pis": True,
}
_WHOLE_NUMBER = re.compile(r"[+-]?[0-9]{1,12}(\.0+)?")
_JSON_LINES = re.compile(r'\s*+(\{[^\r\n]*\}|\["[^\r\n]*\])[ \t]*+[\r\n][\s\ufeff]*+[{\[]')
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_BREAK = re.compile(r"[\t\r\n\0]")
NUMBER = re.compile(r" *[+-]?([0-9]++[.,]?[0-9]*+|[.,][0-9]+)([eE][+-]?[0-9]+)? *")


def decode(data: bytes, decoder: Callable[[bytes], str] | None = None, first_line: int = 1) -> str:
    """Decode UTF-8. A block of a longer file comes with that file's incremental `decoder`."""
    try:
        return decoder(data) if decoder else data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + first_line
        raise FormatError(Fault.ENCODING, f"line {line}", "this is not UTF-8 text. Save it as UTF-8.") from None


def normalise_line_ends(text: str) -> str:
    """Make every line end in LF, and drop the byte-order marks that are left where several files were joined."""
    return text.replace("\r\n", "\n").replace("\r", "\n").replace("\n\ufeff", "\n")


def split_lines(text: str) -> list[str]:
    # str.splitlines would also break at characters that abstracts contain, such as U+2028.
    return normalise_line_ends(text).split("\n")


def replace_line_breaks(text: str) -> str:
    """Replace each tab, line break and NUL by one space, so that the text fits in a cell and no offset moves."""
    return _BREAK.sub(" ", text)


def replace_control_characters(text: str) -> str:
    """Replace each control character that XML cannot hold by one space."""
    return _NOT_XML.sub(" ", text)


def escape_xml(text: str) -> str:
    """Escape the content of an element. A carriage return is escaped too, or a parser would make it a line feed."""
    return html.escape(replace_control_characters(text), quote=False).replace("\r", "&#13;")


def remove_white_space(text: str) -> str:
    return "".join(text.split())


def parse_json(text: str, first_line: int = 1, first_column: int = 1) -> Any:
    data = text.encode()
    try:
        return msgspec.json.decode(data)
    except RecursionError:
        raise FormatError(Fault.JSON, "", "the JSON is nested too deeply.") from None
    except msgspec.DecodeError as error:
        position = re.search(r" \(byte (\d+)\)", str(error))
        before = data[: int(position[1])] if position else data
        line = before.count(b"\n") + first_line
        column = len(before.rpartition(b"\n")[2].decode(errors="ignore")) + (first_column if line == first_line else 1)
        cause = str(error).replace(position[0], "") if position else str(error)
        raise FormatError(Fault.JSON, f"line {line}, column {column}", f"{cause}.") from None


def is_json_lines(text: str) -> bool:
    return bool(_JSON_LINES.match(text))


def parse_json_file(text: str) -> Any:
    """Parse a file's JSON. A file with one object on each line gives a list."""
    refuse_empty_values(text)
    if is_json_lines(text):
        tree = [parse_json_line(number, line) for number, line in enumerate(split_lines(text), 1) if line.strip()]
    else:
        tree = parse_json(text) if text.strip() else []
    return require_no_nul(tree, text)


def require_no_nul(value: T, text: str) -> T:
    """Return the value that was parsed from the JSON `text`, unless it holds a NUL character."""
    if r"\u0000" in text:  # walking every value of a large corpus is slow
        require_storable(value)
    return value


def parse_json_line(number: int, line: str) -> Any:
    try:
        return parse_json(line)
    except FormatError as error:
        raise FormatError(error.fault, f"line {number}", error.message) from None


def format_json(value: object) -> str:
    return msgspec.json.format(msgspec.json.encode(value), indent=1).decode() + "\n"


def convert_to_string(value: object) -> str:
    """Return a JSON value as text, for a field of the document model that holds only text."""
    if isinstance(value, str):
        return value
    require_storable(value)
    return msgspec.json.encode(value).decode()


def convert_json(value: object, shape: type[T], place: str) -> T:
    """Convert a JSON value to a type, or raise FormatError."""
    try:
        return msgspec.convert(value, shape, strict=False)
    except msgspec.ValidationError as error:
        fault = Fault.MISSING if "missing required" in str(error) else Fault.VALUE
        raise FormatError(fault, place, f"{error}.") from None


def require_storable(value: object, depth: int = 0) -> None:
    """Refuse a value that a database's JSON column cannot store."""
    if depth > MAX_NESTING:
        raise FormatError(Fault.VALUE, "", f"values may be nested {MAX_NESTING} deep at most.")
    if isinstance(value, float) and not math.isfinite(value):
        raise FormatError(Fault.VALUE, "", f"{value} is not a usable number.")
    if isinstance(value, str) and "\0" in value:
        raise FormatError(Fault.VALUE, "", "text may not hold a NUL character.")
    if isinstance(value, dict):
        value = [*value, *value.values()]
    for part in value if isinstance(value, list) else ():
        require_storable(part, depth + 1)


def parse_xml(text: str) -> etree._Element:
    return _parse_xml(text.lstrip().encode(), "utf-8", text)


def parse_xml_bytes(data: bytes) -> etree._Element:
    """Parse XML in the encoding that it declares. Entities are refused, since one in an attribute would be expanded."""
    root = _parse_xml(data, None, "")
    definitions: Any = root.getroottree().docinfo.internalDTD
    if definitions is not None and definitions.entities():
        raise FormatError(Fault.SYNTAX, "", "the XML may define no entities.")
    return root


def _parse_xml(data: bytes, encoding: str | None, text: str) -> etree._Element:
    try:
        root = etree.fromstring(data, etree.XMLParser(encoding=encoding, **XML_OPTIONS))
    except etree.XMLSyntaxError as error:
        raise describe_xml_error(error, text) from None
    refuse_entities(root)
    return root


def describe_xml_error(error: etree.XMLSyntaxError, text: str) -> FormatError:
    """`text` is how the file starts. The parser was not given its leading white space."""
    line = (error.lineno or 1) + text.count("\n", 0, len(text) - len(text.lstrip()))
    cause = re.sub(r", line \d+, column \d+$", "", error.msg)
    return FormatError(Fault.SYNTAX, f"line {line}", f"invalid XML: {cause}.")


def refuse_entities(element: etree._Element) -> None:
    for entity in element.iter(etree.Entity):
        message = f"the entity {entity.text} is not expanded. Write the character itself."
        raise FormatError(Fault.SYNTAX, describe_line(entity), message)


def describe_line(element: etree._Element) -> str:
    return f"line {element.sourceline}"


def parse_whole_number(value: object, place: str, name: str) -> int:
    if isinstance(value, str) and value.isascii() and value.isdigit() and len(value) < 12:
        return int(value)
    if value is None or value == "":
        raise FormatError(Fault.MISSING, place, f"{name} is missing.")
    if not _WHOLE_NUMBER.fullmatch(str(value).strip()):
        raise FormatError(Fault.VALUE, place, f"{name} must be a whole number, not {quote_value(value)}.")
    return int(float(str(value)))


def parse_score(value: object, place: str) -> float | None:
    if value is None or str(value).strip().lower() in ("", "null", "none"):
        return None
    try:
        score = float(str(value).replace(",", "."))
    except ValueError:
        score = math.nan
    if not math.isfinite(score):
        raise FormatError(Fault.VALUE, place, f"score must be a number, not {quote_value(value)}.")
    return score
