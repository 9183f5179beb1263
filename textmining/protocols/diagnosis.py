"""Writes the messages that tell a team what is wrong with its offsets or type names."""

import re
from collections.abc import Sequence

from textmining.files.syntax import quote_value
from textmining.http.causes import Cause
from textmining.protocols.offsets import CANONICAL, CONVENTION_NAMES, CheckedAnnotation

_TOKEN_TAG = re.compile(r"[BIESLU]_.+")  # as a type name is written, so B-PER is B_PER
REMEDIES = {
    "inclusive-end": "Add 1 to each end.",
    "utf8-bytes": "Decode the text as UTF-8 first, and count characters.",
    "utf16-units": "Count code points: a character such as 𝛼 is one, not two.",
    "document": "Start again at 0 in the abstract.",
    "document-separator": "Start again at 0 in the abstract.",
}


def describe_conversion(annotation: CheckedAnnotation) -> str:
    """Return why the offsets were converted, or an empty string if they were not."""
    sent = annotation.sent
    base = 0 if sent.init < sent.section_offset else sent.section_offset
    init, end = annotation.init + base, annotation.end + base
    if annotation.convention == CANONICAL or (init, end) == (sent.init, sent.end):
        return ""
    place = f"{quote_value(annotation.text)} was sent as {sent.init}-{sent.end} and is at {init}-{end}"
    return f"{place}: these look like {CONVENTION_NAMES[annotation.convention]}."


def find_offset_doubts(annotations: Sequence[CheckedAnnotation], pinned: str = "") -> dict[Cause, str]:
    """Return one example of each fault that does not make the response invalid."""
    doubts: dict[Cause, str] = {}
    for annotation in annotations:
        document = f"Document {annotation.sent.document_id}"
        if annotation.doubt:
            doubts.setdefault(Cause.TEXT_MISMATCH, f"{document}: {annotation.doubt}")
        elif not pinned and Cause.OFFSETS_CONVERTED not in doubts and (conversion := describe_conversion(annotation)):
            doubts[Cause.OFFSETS_CONVERTED] = f"{document}: {conversion} {REMEDIES[annotation.convention]}"
    return doubts


def describe_token_tags(annotations: Sequence[CheckedAnnotation], declared_types: Sequence[str]) -> str:
    """Return a message if the labels are all tags such as B-PER, and an empty string if not."""
    labels = {annotation.sent.type for annotation in annotations} - {"O"}
    if labels and all(_TOKEN_TAG.fullmatch(label) and label not in declared_types for label in labels):
        return f"The label {quote_value(min(labels).replace('_', '-', 1))} is the tag of a token, not a type."
    return ""
