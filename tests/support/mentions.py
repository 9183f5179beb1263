"""Builds the mentions that a server might send."""

from textmining.model import ABSTRACT, TITLE, Mention
from textmining.protocols.annotations import build_documents, list_annotations


def sent_mention(document_id, letter, init, end, text, type="", offset=0):
    mention = Mention(TITLE if letter == "T" else ABSTRACT, [(init - offset, end - offset)], text, type)
    return list_annotations(build_documents([(document_id, offset, mention)]))[0]
