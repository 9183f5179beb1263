"""The PubAnnotation protocol: the result is JSON, in the reply or at an address that we poll."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from http import HTTPStatus
from typing import Any
from urllib.parse import quote, urlencode, urlsplit

import msgspec

from textmining.files import layout
from textmining.files.syntax import decode, parse_json, quote_value
from textmining.formats.pubannotation.reader import BLOCK, FRAGMENT, MAX_PIECES, read_document
from textmining.http.causes import Cause, ExchangeFailed
from textmining.http.messages import Call, Reply
from textmining.identifiers import join_identifiers, read_identifiers
from textmining.model import ABSTRACT, TITLE, Document, Mention, Section
from textmining.protocols.annotations import SentAnnotation
from textmining.protocols.base import STARTERS, Target, normalize_type
from textmining.protocols.direct import DirectProtocol, get_abstract_start, join_text
from textmining.protocols.limits import OFFSETS_BELOW, SizeLimit, require_shallow
from textmining.protocols.offsets import CANONICAL, CheckedAnnotation
from textmining.protocols.settings import Setting
from textmining.protocols.word_boundaries import count_misplaced_edges, diagnose_spans
from textmining.providers import PROVIDERS, ServedText, is_same_wording

CARRIER = Setting(
    "carrier",
    "Carrier",
    "How a PubAnnotation request travels.",
    default="json",
    choices={"json": "POST with JSON", "form": "POST with a form", "get": "GET with a query string"},
)
_JSON = "application/json"
_PLACEHOLDER = re.compile(r"_(text|sourcedb|sourceid)_")
_IDENTIFIER = re.compile(r"\S+:\S+|[A-Z]{0,3}[0-9]+")
_RESULT_KEYS = {"denotations", "tracks"}
_OTHER_KEYS = {"text", "sourceid", "sourcedb", "source_url", "target", "project", "divid", "section", "namespaces"}
_OTHER_KEYS |= {"blocks", "relations", "attributes", "modifications"}
# We cut a denotation's text to this length, because a reply could name the whole document 200,000 times.
_LONGEST_MENTION = 1000


class PubAnnotation(DirectProtocol):
    name = "pubannotation"
    label = "PubAnnotation"
    settings = (CARRIER,)
    url_help = "Where we send each text. We fill in any _text_, _sourcedb_ or _sourceid_ in its path or query."
    firewall_help = "Let us in also to any other address that you give us to poll."
    starter = STARTERS / "pubannotation_server.py"
    quotes_mentions = False

    def describe(self, target: Target) -> list[str]:
        carrier = CARRIER.choices[CARRIER.read(target.settings)]
        return [
            f"We send `text`, `sourcedb` and `sourceid` by {carrier}. Reply with JSON that has `denotations`: "
            "each has a `span` in code points of that text, and one of your types as its `obj`.",
            "Or reply 303 with a `Location`, which we poll until it gives 200 in place of 404 with `Retry-After`. "
            "A wait that you ask for counts as your time, so send `Retry-After: 0`.",
        ]

    def build_call(self, target: Target, provider: str, text: ServedText, topic: str) -> Call:
        fields = {"text": join_text(text), "sourcedb": PROVIDERS[provider], "sourceid": text.id}
        url, carrier = urlsplit(target.url), CARRIER.read(target.settings)
        placed = _PLACEHOLDER.findall(url.path + url.query)
        path, query = (_PLACEHOLDER.sub(lambda name: quote(fields[name[1]], safe=""), each) for each in url[2:4])
        if carrier == "get" and "text" not in placed:
            rest = urlencode({name: value for name, value in fields.items() if name not in placed}, quote_via=quote)
            query = f"{query}&{rest}" if query else rest
        address = url._replace(path=path, query=query).geturl()
        if carrier == "get":
            return Call("GET", address, accept=_JSON)
        if carrier == "form":
            return Call("POST", address, urlencode(fields).encode(), "application/x-www-form-urlencoded", _JSON)
        return Call("POST", address, msgspec.json.encode(fields), _JSON, _JSON)

    def is_ready(self, target: Target, reply: Reply, *, polled: bool) -> bool:
        status, retry_after = reply.status, reply.header("retry-after")
        if polled:
            # Before February 2017, 503 meant "still working" and a plain 404 "discarded".
            if (status == HTTPStatus.NOT_FOUND and retry_after) or status == HTTPStatus.SERVICE_UNAVAILABLE:
                return False
            if status in (HTTPStatus.GONE, HTTPStatus.NOT_FOUND):
                raise ExchangeFailed(
                    Cause.RESULT_GONE, "HTTP 410." if status == 410 else "HTTP 404 without Retry-After."
                )
        elif status == HTTPStatus.SEE_OTHER:
            return False
        elif status == HTTPStatus.SERVICE_UNAVAILABLE:
            wait = f" with Retry-After: {target.quote(retry_after)}" if retry_after else ""
            raise ExchangeFailed(
                Cause.BUSY, f"HTTP 503{wait} {target.quote(reply.body.decode(errors='replace'))}".strip()
            )
        return super().is_ready(target, reply, polled=polled)

    def parse(self, body: bytes, text: ServedText, topic: str, types: Sequence[str]) -> Document:
        item = _read_result(parse_json(decode(body)), text)
        # If the reply has a different text, its mentions are taken from that text, so that they get flagged.
        annotated = item.get("text") or join_text(text)
        # The text and the blocks are left out, so that the reader keeps the offsets as they were sent.
        denotations = read_document(item | {"text": None, "blocks": None}, text.id, "the reply", []).mentions
        whole = [each for each in denotations if each.type != FRAGMENT and BLOCK not in each.attributes]
        mentions = SizeLimit().collect(_build_mention(each, text, annotated, types) for each in whole)
        sections = [Section("title", text.title), Section("abstract", text.abstract, get_abstract_start(text))]
        return Document(text.id, sections, mentions)

    def check(
        self, annotations: Sequence[SentAnnotation], texts: Mapping[str, ServedText], settings: Mapping[str, Any]
    ) -> list[CheckedAnnotation]:
        """A denotation does not quote its mention. So another way of counting is reported, but never converted."""
        wholes = {id: join_text(text) for id, text in texts.items()}
        extents = defaultdict(list)
        for each in annotations:
            extents[each.document_id].append((each.init, each.end))
        suspects = {id: diagnose_spans(wholes[id], spans) for id, spans in extents.items()}
        checked = []
        for each in annotations:
            whole, extent = wholes[each.document_id], (each.init, each.end)
            spans = each.pieces or [extent]
            found, where = _cut_words(whole, spans), f"{each.init}-{each.end}"
            doubt = suspects[each.document_id].get(extent, "")
            if not all(0 <= begin < end <= len(whole) for begin, end in spans):
                doubt = doubt or f"{where} is no span of the text, which has {len(whole):,} characters."
            elif not is_same_wording(found, each.text):
                doubt = f"{where} covers {quote_value(found)} in our text, but {quote_value(each.text)} in the reply's."
            # Every text starts with a word, so a span at 0 does not show that the server read this one.
            shows_text_was_read = each.init > 0 and not count_misplaced_edges(whole, extent)
            init, end = each.init - each.section_offset, each.end - each.section_offset
            checked.append(CheckedAnnotation(each, init, end, found, CANONICAL, doubt, shows_text_was_read))
        return checked


def _read_result(tree: Any, text: ServedText) -> dict[str, Any]:
    require_shallow(tree)
    item = tree[0] if isinstance(tree, list) and len(tree) == 1 else tree
    if not isinstance(item, dict) or not isinstance(item.get("text") or "", str):
        raise ExchangeFailed(Cause.INVALID_RESULT, "the reply must be a JSON object with the text and denotations.")
    # An error, or a result in another protocol's shape, must not pass for an empty answer.
    if not _RESULT_KEYS & item.keys() and (foreign := [key for key in item if key not in _OTHER_KEYS]):
        detail = (
            f'the reply has no "denotations", but it has {quote_value(foreign)}. Send "denotations", even if empty.'
        )
        raise ExchangeFailed(Cause.INVALID_RESULT, detail)
    if item.get("sourceid") not in (None, "") and str(item["sourceid"]).strip() != text.id:
        raise ExchangeFailed(Cause.INVALID_RESULT, f"the reply is about document {quote_value(item['sourceid'])}.")
    return item


def _build_mention(mention: Mention, text: ServedText, annotated: str, types: Sequence[str]) -> Mention:
    if len(mention.spans) > MAX_PIECES:
        raise ExchangeFailed(Cause.INVALID_RESULT, f"{mention.place}: a mention may have {MAX_PIECES} pieces at most.")
    if any(abs(offset) >= OFFSETS_BELOW for span in mention.spans for offset in span):
        raise ExchangeFailed(Cause.INVALID_RESULT, f"{mention.place}: an offset may have 12 digits at most.")
    spans, label, identifiers = sorted(set(mention.spans)), mention.type.strip(), mention.identifiers
    name = normalize_type(label)
    if name not in types and _IDENTIFIER.fullmatch(label):
        name, identifiers = types[0] if len(types) == 1 else "", identifiers or [label]
    words, identifiers = _cut_words(annotated, spans), read_identifiers(join_identifiers(identifiers))
    if text.abstract and spans[0][0] >= get_abstract_start(text):
        return Mention(
            ABSTRACT, layout.shift_spans(spans, -get_abstract_start(text)), words, name, identifiers, mention.score
        )
    return Mention(TITLE, spans, words, name, identifiers, mention.score)


def _cut_words(whole: str, spans: Sequence[tuple[int, int]]) -> str:
    pieces = (whole[max(begin, 0) : max(min(end, begin + _LONGEST_MENTION), 0)] for begin, end in spans)
    return " ".join(pieces)[:_LONGEST_MENTION]
