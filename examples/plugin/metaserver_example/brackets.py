"""A file format in which each line has an id, a title and an abstract, with mentions like [Aspirin](Chemical)."""

import re

from metaserver.library import Collection, Document, Fault, Format, FormatError, Mention, Sample, title_and_abstract

FIRST_LINE = "#brackets"
# A backslash escapes the character after it.
PIECE = re.compile(r"\[((?:\\.|[^\\\]])+)\]\(([^)]*)\)|\\?(.)")


def escape(text: str) -> str:
    return re.sub(r"[][\\]", r"\\\g<0>", re.sub(r"\s", " ", text))


def read_section(cell: str, section: int, mentions: list[Mention]) -> str:
    """Return the text without its markup, and add its mentions to the list."""
    text = ""
    for marked, type, character in PIECE.findall(cell):
        words = re.sub(r"\\(.)", r"\1", marked)
        if words:
            mentions.append(Mention(section, [(len(text), len(text) + len(words))], words, type))
        text += words + character
    return text


def write_section(document: Document, section: int) -> str:
    text, cell, done = document.sections[section].text, "", 0
    mentions = [each for each in document.mentions if each.section == section and each.spans]
    for mention in sorted(mentions, key=lambda each: each.spans):
        start, end = mention.spans[0]
        if start >= done:  # one that overlaps the last is left out, and the metaserver warns of that
            cell += f"{escape(text[done:start])}[{escape(text[start:end])}]({mention.type})"
            done = end
    return cell + escape(text[done:])


class Brackets(Format):
    name = "brackets"
    suffix = ".brackets"
    holds = frozenset({"texts", "mentions"})

    def recognise(self, sample: Sample) -> int:
        return 100 if sample.head.startswith(FIRST_LINE) else 0

    def read(self, text: str, name: str) -> Collection:
        documents = []
        for number, line in enumerate(text.splitlines(), 1):
            if line.strip() in ("", FIRST_LINE):
                continue
            if line.count("\t") != 2:
                raise FormatError(Fault.STRUCTURE, f"line {number}", "expected an id, a title and an abstract.")
            id, title, abstract = line.split("\t")
            mentions: list[Mention] = []
            sections = title_and_abstract(read_section(title, 0, mentions), read_section(abstract, 1, mentions))
            documents.append(Document(id, sections, mentions, place=f"line {number}"))
        return Collection(documents)

    def write(self, collection: Collection) -> str:
        lines = [FIRST_LINE]
        for document in collection.documents:
            title, *rest = (write_section(document, index) for index in range(len(document.sections)))
            lines.append(f"{document.id}\t{title}\t{' '.join(rest)}")
        return "\n".join(lines) + "\n"

    def needs_text(self, document: Document) -> bool:
        return not document.has_text
