"""The PubAnnotation protocol: the result is JSON, in the reply or at an address that we poll."""

import re
from collections.abc import Mapping
from http import HTTPStatus
from typing import Any
from urllib.parse import quote, urlencode, urlsplit

from msgspec.structs import replace

from textmining.files.syntax import quote_value
from textmining.formats.pubannotation import BLOCK, FRAGMENT, MAX_PIECES, build_object, read_document
from textmining.http.causes import Cause, ExchangeFailed
from textmining.http.messages import Call, Reply
from textmining.identifiers import join_identifiers, read_identifiers
from textmining.model import Document, Mention, Section, format_type_name
from textmining.protocols.base import STARTERS, Target
from textmining.protocols.direct import (
    JSON,
    PlainTextProtocol,
    build_document,
    join_text,
    move_to_whole_text,
    post_json,
    read_json,
)
from textmining.protocols.settings import Setting
from textmining.providers import PROVIDERS, ServedText, TextWithMentions

CARRIER = Setting(
    "carrier",
    "Request encoding",
    "How we send the text to a PubAnnotation server.",
    default="json",
    choices={"json": "POST with JSON", "form": "POST with a form", "get": "GET with a query string"},
)
_PLACEHOLDER = re.compile(r"_(text|sourcedb|sourceid)_")
_IDENTIFIER = re.compile(r"\S+:\S+|[A-Z]{0,3}[0-9]+")
_RESULT_KEYS = {"denotations", "tracks"}
_OTHER_KEYS = {"text", "sourceid", "sourcedb", "source_url", "target", "project", "divid", "section", "namespaces"}
_OTHER_KEYS |= {"blocks", "relations", "attributes", "modifications"}


class PubAnnotation(PlainTextProtocol):
    name = "pubannotation"
    label = "PubAnnotation"
    kinds = ("mentions", "concepts", "linking", "relations")
    settings = (CARRIER,)
    url_help = "Where we send each text. We fill in any _text_, _sourcedb_ or _sourceid_ in its path or query."
    firewall_help = "Let us in also to any other address that you give us to poll."
    starter = STARTERS / "pubannotation_server.py"
    reply_pattern = rb'"denotations"\s*:'

    def sends_given_mentions(self, settings: Mapping[str, Any]) -> bool:
        return bool(CARRIER.read(settings) == "json")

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
            return Call("GET", address, accept=JSON)
        if carrier == "form":
            return Call("POST", address, urlencode(fields).encode(), "application/x-www-form-urlencoded", JSON)
        return post_json(address, fields | _write_given_mentions(text))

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
        elif status == HTTPStatus.SERVICE_UNAVAILABLE and not retry_after:
            raise ExchangeFailed(Cause.BUSY, f"HTTP 503 {target.quote(reply.body.decode(errors='replace'))}".strip())
        return super().is_ready(target, reply, polled=polled)

    def parse(self, body: bytes, text: ServedText, topic: str, target: Target) -> Document:
        item = _read_result(read_json(body), text)
        # The text and the blocks are left out, so that the reader keeps the offsets as they were sent.
        reply = read_document(item | {"text": None, "blocks": None}, text.id, "the reply", [])
        whole = [each for each in reply.mentions if each.type != FRAGMENT and BLOCK not in each.attributes]
        # Without relations, ids are dropped so that repeats are merged.
        mentions = (replace(_build_mention(each, target), id=each.id if reply.relations else "") for each in whole)
        return replace(build_document(text, mentions, item.get("text") or ""), relations=reply.relations)


def _write_given_mentions(text: ServedText) -> dict[str, Any]:
    if not isinstance(text, TextWithMentions):
        return {}
    mentions = [replace(move_to_whole_text(each, text), given=False) for each in text.given]
    written = build_object(Document(text.id, [Section("text", join_text(text))], mentions))
    return {name: written[name] for name in ("denotations", "attributes", "relations") if name in written}


def _read_result(tree: Any, text: ServedText) -> dict[str, Any]:
    item = tree[0] if isinstance(tree, list) and len(tree) == 1 else tree
    if not isinstance(item, dict) or not isinstance(item.get("text") or "", str):
        raise ExchangeFailed(Cause.INVALID_RESULT, "the reply must be a JSON object with the text and denotations.")
    # An error, or a result in another protocol's shape, must not be taken for an empty answer.
    if not _RESULT_KEYS & item.keys() and (foreign := [key for key in item if key not in _OTHER_KEYS]):
        detail = (
            f'the reply has no "denotations", but it has {quote_value(foreign)}. Send "denotations", even if empty.'
        )
        raise ExchangeFailed(Cause.INVALID_RESULT, detail)
    if item.get("sourceid") not in (None, "") and str(item["sourceid"]).strip() != text.id:
        raise ExchangeFailed(Cause.INVALID_RESULT, f"the reply is about document {quote_value(item['sourceid'])}.")
    return item


def _build_mention(mention: Mention, target: Target) -> Mention:
    if len(mention.spans) > MAX_PIECES:
        raise ExchangeFailed(Cause.INVALID_RESULT, f"{mention.place}: a mention may have {MAX_PIECES} pieces at most.")
    label, identifiers = mention.type.strip(), mention.identifiers
    name, types = format_type_name(label), target.types
    if name not in (*types, *map(format_type_name, target.type_map)) and _IDENTIFIER.fullmatch(label):
        name, identifiers = types[0] if len(types) == 1 else "", identifiers or [label]
    identifiers = read_identifiers(join_identifiers(identifiers))
    return Mention(0, sorted(set(mention.spans)), "", name, identifiers, mention.score)
