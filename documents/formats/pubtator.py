"""PubTator: `id|t|title`, `id|a|abstract`, then tab-separated mentions and relations."""

import re

from documents.formats.model import (
    Collection,
    Document,
    Fault,
    FormatError,
    Mention,
    Problem,
    Relation,
    section_at,
    title_and_abstract,
)
from documents.formats.syntax import lines, shown, split_identifiers, whole_number

TEXT_LINE = re.compile(r"^ *([^\s|]+) *\|([taTA])\|(.*)$", re.MULTILINE)


def read(text: str, name: str) -> Collection:
    collection = Collection()
    latest: dict[str, Document] = {}
    for number, line in enumerate(lines(text), 1):
        place = f"line {number}"
        if not line.strip():
            continue
        if match := TEXT_LINE.fullmatch(line):
            # A spreadsheet pads every line with tabs.
            _add_text(collection, latest, match[1], match[2].lower(), match[3].rstrip("\t"), place)
            continue
        cells = line.rstrip().split("\t")
        if len(cells) >= 4 and (document := latest.get(cells[0].strip())):
            _add_markup(document, cells, place)
        elif line.startswith("#") or (not latest and not re.search(r"\t\d+\t\d+\t", line)):
            collection.problems.append(Problem(place, f"skipped {shown(line)}, which is not a PubTator line."))
        elif len(cells) >= 4:
            message = f"document {shown(cells[0])} has no title line (id|t|title) before its annotations."
            raise FormatError(Fault.STRUCTURE, place, message)
        else:
            message = f"expected id|t|title, id|a|abstract or at least four tab-separated columns, not {shown(line)}."
            raise FormatError(Fault.STRUCTURE, place, message)
    return collection


def _add_text(collection: Collection, latest: dict[str, Document], id: str, kind: str, text: str, place: str) -> None:
    if kind == "t":
        latest[id] = Document(id, title_and_abstract(text, ""), place=place)
        collection.documents.append(latest[id])
    elif id not in latest:
        raise FormatError(Fault.STRUCTURE, place, f"the abstract of {id} comes before its title line.")
    elif latest[id].sections[1].text:
        raise FormatError(Fault.STRUCTURE, place, f"document {id} has a second abstract line.")
    else:
        latest[id].sections[1].text = text


def _add_markup(document: Document, cells: list[str], place: str) -> None:
    kind = cells[1].strip()
    if kind[:1].isalpha() and not (cells[2].strip().isdigit() and len(cells) > 5):
        attributes = {"qualifier": "\t".join(cells[4:])} if cells[4:] else {}
        arguments = [("", cell.strip()) for cell in cells[2:4]]
        document.relations.append(Relation(kind, arguments, attributes=attributes))
        return
    start, end = whole_number(cells[1], place, "the start"), whole_number(cells[2], place, "the end")
    index = section_at(document.sections, start)
    base = document.sections[index].offset
    type_, identifiers = [*cells[4:6], "", ""][:2]
    document.mentions.append(
        Mention(
            index,
            [(start - base, end - base)],
            cells[3],
            type_.strip(),
            split_identifiers(identifiers),
            attributes={"parts": "\t".join(cells[6:])} if cells[6:] else {},
            place=place,
        )
    )
