"""Exports a workspace's annotations or suggestions as a file to download."""

from collections.abc import Iterable, Iterator

from django.core.exceptions import ValidationError
from django.http import HttpResponseBase
from django.utils.text import slugify

from common.downloads import stream_download
from common.form_errors import require_choice
from common.tables import BOM, write_csv
from curation.annotations.store import group_by_position, read_batches
from curation.annotations.suggestions import find_all_suggestions
from curation.models import Annotation, ExtraField, Origin, ProjectDocument, Round, Workspace
from documents.collections import load_document
from scheduler.runtime.worker_calls import stream_from_worker
from textmining.files import inline_markup
from textmining.files.format import Format, get_writable, join_files, list_corpus_formats
from textmining.files.writer import require_distinct_ids, write_stream
from textmining.identifiers import read_identifiers
from textmining.model import Collection, Document, FormatError, Mention

AnnotatedDocuments = Iterable[tuple[ProjectDocument, list[Annotation]]]
_INLINE = {
    "inline-xml": ("application/xml", "inline.xml", inline_markup.XML_FRAME),
    "inline-html": ("text/html; charset=utf-8", "inline.html", inline_markup.HTML_FRAME),
}
DOCUMENTS_PER_BATCH = 200
TABLE_COLUMNS = ("number", "document", "section", "start", "end", "text", "class", "origin")


def _describe(format: Format) -> str:
    """Return a format's label, with what it loses of the annotations."""
    limits = [format.caveat] if format.caveat else []
    if "mentions" in format.holds and "attributes" not in format.holds:
        has_identifiers = "identifiers" in format.holds
        limits.insert(0, "classes and identifiers only" if has_identifiers else "classes only")
    label = format.label or format.name
    return f"{label} ({'; '.join(limits)})" if limits else label


FORMATS = {
    "inline-xml": "Inline XML",
    "inline-html": "Inline HTML",
    "csv": "A table of the annotations",
    **{name: _describe(get_writable(name)) for name in list_corpus_formats()},
}


def read_annotated(workspace: Workspace, **only: str) -> AnnotatedDocuments:
    for batch in read_batches(workspace.round.project):
        rows = group_by_position(workspace.annotations.filter(**only), batch)
        yield from ((each, rows[each.position]) for each in batch)


def build_collection(workspace: Workspace) -> Collection:
    """Return all of the workspace's documents, in order and with their annotations."""
    return Collection([document for each in _read_collections(workspace) for document in each.documents])


def _read_collections(workspace: Workspace) -> Iterator[Collection]:
    project = workspace.round.project
    for batch in read_batches(project, DOCUMENTS_PER_BATCH):
        rows = group_by_position(workspace.annotations.all(), batch)
        # Read these after the rows, since an open round may gain a class meanwhile.
        classes, fields = dict(project.classes.values_list("pk", "name")), list(project.extra_fields.all())
        yield Collection([_build_document(each, rows[each.position], classes, fields) for each in batch])


def _build_document(
    member: ProjectDocument, rows: list[Annotation], classes: dict[int, str], fields: list[ExtraField]
) -> Document:
    """The origin and the extra fields become a mention's attributes, except for the identifier field."""
    document = load_document(member.document)
    in_order = sorted(rows, key=lambda each: (each.section, each.start, -each.end, each.entity_class_id))
    for number, row in enumerate(in_order, 1):
        mention = Mention(row.section, [(row.start, row.end)], row.text, classes[row.entity_class_id])
        mention.id, mention.attributes = f"T{number}", {"origin": row.origin}
        for field in fields:
            if (value := row.fields.get(str(field.pk))) and field.identifier:
                mention.identifiers = read_identifiers(value)
            elif value:
                mention.attributes[field.name] = value
        document.mentions.append(mention)
    return document


def export(workspace: Workspace, format: str) -> HttpResponseBase:
    require_choice("format", format, FORMATS)
    if format == "csv":
        return _download_table(workspace, "annotations")
    if format in _INLINE:
        media_type, ending, _ = _INLINE[format]
    else:
        media_type, ending = get_writable(format).media_type, format + get_writable(format).suffix
        ids = workspace.round.project.documents.values_list("document__source_id", flat=True)
        try:  # Check this first, since a stream cannot be refused once it has begun.
            require_distinct_ids(ids, format)
        except FormatError as error:
            raise ValidationError({"format": str(error)}) from None
    return stream_download(_write_documents(workspace, format), _build_filename(workspace, ending), media_type)


@stream_from_worker
def _write_documents(workspace: Workspace, format: str) -> Iterator[str | bytes]:
    if format in _INLINE:
        _, _, frame = _INLINE[format]
        yield from join_files(_write_inline(workspace, format), frame)
    else:
        yield from write_stream(_read_collections(workspace), format)


def _write_inline(workspace: Workspace, format: str) -> Iterator[str]:
    """Write each batch of documents as a complete file, to be joined into one."""
    project = workspace.round.project
    for collection in _read_collections(workspace):
        if format == "inline-xml":
            yield inline_markup.write_xml(collection)
        else:
            colours = dict(project.classes.values_list("name", "colour"))
            yield inline_markup.write_html(collection, project.name, colours)


def export_suggestions(workspace: Workspace) -> HttpResponseBase:
    """Export the suggestions as CSV. A closed round has none left, so export its automatic annotations instead."""
    is_closed = workspace.round.state == Round.State.CLOSED
    return _download_table(workspace, "automatic" if is_closed else "suggestions")


def _download_table(workspace: Workspace, name: str) -> HttpResponseBase:
    return stream_download(_write_table(workspace, name), _build_filename(workspace, f"{name}.csv"))


@stream_from_worker
def _write_table(workspace: Workspace, name: str) -> Iterator[str]:
    only = {"origin": Origin.AUTOMATIC.value} if name == "automatic" else {}
    found = find_all_suggestions(workspace) if name == "suggestions" else read_annotated(workspace, **only)
    project = workspace.round.project
    classes, fields = dict(project.classes.values_list("pk", "name")), list(project.extra_fields.all())
    yield BOM + write_csv([[*TABLE_COLUMNS, *(each.name for each in fields)]])
    for document, rows in found:
        kinds = [section["kind"] for section in document.document.sections]
        yield write_csv(
            [
                *(document.position + 1, document.name, kinds[row.section], row.start, row.end, row.text),
                *(classes[row.entity_class_id], row.origin, *(row.fields.get(str(each.pk), "") for each in fields)),
            ]
            for row in rows
        )


def _build_filename(workspace: Workspace, ending: str) -> str:
    round = workspace.round
    stem = slugify(f"{round.project.name[:60]} round {round.number} {workspace.name.partition('@')[0]}")
    return f"{stem}-{ending}"
