"""A workspace as a collection, and as a file to download."""

import csv
import io
from collections.abc import Iterable, Iterator
from itertools import chain

from django.core.exceptions import ValidationError
from django.http import HttpResponse, HttpResponseBase, StreamingHttpResponse
from django.utils.http import content_disposition_header
from django.utils.text import slugify

from curation import inline
from curation.models import Annotation, Origin, ProjectDocument, Round, Workspace
from curation.suggestions import all_suggestions
from curation.walking import batches, by_position
from documents.formats.model import Collection, FormatError, Mention
from documents.formats.syntax import split_identifiers
from documents.formats.writing import write_unchecked
from documents.stored import document_of
from evaluation.tables import csv_cell

Annotated = Iterable[tuple[ProjectDocument, list[Annotation]]]
_IDENTIFIERS = " (identifiers, but no origin or other field)"
USUAL_FORMAT = "bioc-xml"
FORMATS = {
    "inline-xml": "Inline XML",
    "inline-html": "Inline HTML",
    "standoff": "Stand-off, as brat's",
    "bioc-xml": "BioC XML",
    "bioc-json": "BioC JSON",
    "pubannotation": "PubAnnotation",
    "csv": "A table of the annotations",
    "pubtator": "PubTator" + _IDENTIFIERS,
    "becalm-json": "BeCalm JSON" + _IDENTIFIERS,
    "becalm-tsv": "BeCalm TSV" + _IDENTIFIERS,
    "chemdner": "CHEMDNER" + _IDENTIFIERS,
    "text": "The texts alone",
}


def annotated(workspace: Workspace, **only: str) -> Annotated:
    for batch in batches(workspace.round.project):
        rows = by_position(workspace.annotations.filter(**only), batch)
        yield from ((each, rows[each.position]) for each in batch)


def collection_of(workspace: Workspace) -> Collection:
    """Every document in order. A mention's attributes are its origin and its fields, but for the identifier."""
    project = workspace.round.project
    classes, fields = dict(project.classes.values_list("pk", "name")), list(project.extra_fields.all())
    documents = []
    for member, rows in annotated(workspace):
        document = document_of(member.document)
        for number, row in enumerate(sorted(rows, key=lambda x: (x.section, x.start, -x.end, x.entity_class_id)), 1):
            mention = Mention(row.section, [(row.start, row.end)], row.text, classes[row.entity_class_id])
            mention.id, mention.attributes = f"T{number}", {"origin": row.origin}
            for field in fields:
                if (value := row.fields.get(str(field.pk))) and field.identifier:
                    mention.identifiers = split_identifiers(value)
                elif value:
                    mention.attributes[field.name] = value
            document.mentions.append(mention)
        documents.append(document)
    return Collection(documents)


def export(workspace: Workspace, format: str) -> HttpResponseBase:
    if format not in FORMATS:
        raise ValidationError({"format": f"Give one of: {', '.join(FORMATS)}."})
    if format == "csv":
        return _table(workspace, annotated(workspace), "annotations")
    project, collection = workspace.round.project, collection_of(workspace)
    if format == "inline-xml":
        return HttpResponse(inline.as_xml(collection), "application/xml", headers=_saved_as(workspace, "inline.xml"))
    if format == "inline-html":
        page = inline.as_html(collection, project.name, dict(project.classes.values_list("name", "colour")))
        return HttpResponse(page, "text/html; charset=utf-8", headers=_saved_as(workspace, "inline.html"))
    try:
        written = write_unchecked(collection, format)
    except FormatError as error:
        raise ValidationError({"format": str(error)}) from None
    return HttpResponse(written.data, written.media_type, headers=_saved_as(workspace, format + written.suffix))


def suggestions_file(workspace: Workspace) -> HttpResponseBase:
    """By document. A closed round has none left, so its list is of the automatic annotations."""
    is_closed = workspace.round.state == Round.State.CLOSED
    found = annotated(workspace, origin=Origin.AUTOMATIC) if is_closed else all_suggestions(workspace)
    return _table(workspace, found, "automatic" if is_closed else "suggestions")


def _table(workspace: Workspace, found: Annotated, name: str) -> StreamingHttpResponse:
    project = workspace.round.project
    classes, fields = dict(project.classes.values_list("pk", "name")), list(project.extra_fields.all())
    heading = ["number", "document", "section", "start", "end", "text", "class", "origin", *(x.name for x in fields)]

    def lines() -> Iterator[str]:
        for document, rows in found:
            kinds = [section["kind"] for section in document.document.sections]
            yield _csv(
                [
                    *(document.position + 1, document.name, kinds[row.section], row.start, row.end, row.text),
                    *(classes[row.entity_class_id], row.origin, *(row.fields.get(str(x.pk), "") for x in fields)),
                ]
                for row in rows
            )

    content = chain(["\ufeff" + _csv([heading])], filter(None, lines()))  # without the mark, Excel misreads UTF-8
    return StreamingHttpResponse(content, "text/csv; charset=utf-8", headers=_saved_as(workspace, f"{name}.csv"))


def _csv(rows: Iterable[Iterable[object]]) -> str:
    csv.writer(text := io.StringIO()).writerows(map(csv_cell, row) for row in rows)
    return text.getvalue()


def _saved_as(workspace: Workspace, ending: str) -> dict[str, str]:
    round = workspace.round
    stem = slugify(f"{round.project.name[:60]} round {round.number} {workspace.name.partition('@')[0]}")
    return {"Content-Disposition": content_disposition_header(True, f"{stem}-{ending}") or ""}
