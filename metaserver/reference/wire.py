"""The team's side of the protocol: fetching documents, and writing a response in each format."""

import json
from collections.abc import Callable
from typing import Any

import httpx
from lxml import etree
from lxml.builder import E

from documents.providers import ServedText
from metaserver.reference.taggers import Found
from servers.protocols.becalm.responses import FIELDS

Tagged = list[tuple[ServedText, list[Found]]]
_JSON_PROVIDERS = {
    "PATENT SERVER": ("/patentserver/json", "patents", "abstractText"),
    "ABSTRACT SERVER": ("/abstractserver/json", "abstracts", "text"),
}


async def fetch(gateway: httpx.AsyncClient, source: str, ids: list[str]) -> list[ServedText]:
    if source in _JSON_PROVIDERS:
        path, key, abstract = _JSON_PROVIDERS[source]
        records = (await gateway.post(path, json={key: ids})).raise_for_status().json()
        return [ServedText(each["externalId"], each["title"], each[abstract]) for each in records]
    form = {"db": "pubmed", "retmode": "xml", "id": ",".join(ids)}
    reply = (await gateway.post("/entrez/eutils/efetch.fcgi", data=form)).raise_for_status()
    return [
        ServedText(*(article.findtext(f".//{tag}", "") for tag in ("PMID", "ArticleTitle", "AbstractText")))
        for article in etree.fromstring(reply.content, etree.XMLParser(resolve_entities=False))
    ]


def _rows(tagged: Tagged) -> list[tuple[object, ...]]:
    return [(text.id, each.section, each.init, each.end, 1.0, *each.term) for text, found in tagged for each in found]


def _json(tagged: Tagged) -> bytes:
    return json.dumps([dict(zip(FIELDS, row, strict=True)) for row in _rows(tagged)]).encode()


def _tsv(tagged: Tagged) -> bytes:
    return "".join("\t".join(map(str, row)) + "\n" for row in [map(str.upper, FIELDS), *_rows(tagged)]).encode()


def _passages(text: ServedText, found: list[Found]) -> list[dict[str, Any]]:
    return [
        {
            "infons": {"type": kind},
            "offset": offset,
            "annotations": [
                {
                    "infons": {"type": each.term.type, "identifier": each.term.identifier},
                    "text": each.term.text,
                    "locations": [{"offset": offset + each.init, "length": each.end - each.init}],
                }
                for each in found
                if each.section == letter
            ],
        }
        for letter, kind, offset in (("T", "title", 0), ("A", "abstract", len(text.title) + 1))
    ]


def _bioc_json(tagged: Tagged) -> bytes:
    return json.dumps(
        {"documents": [{"id": text.id, "passages": _passages(text, found)} for text, found in tagged]}
    ).encode()


def _bioc_xml(tagged: Tagged) -> bytes:
    def infons(holder: dict[str, Any]) -> list[Any]:
        return [E.infon(value, key=key) for key, value in holder["infons"].items()]

    def annotation(each: dict[str, Any]) -> Any:
        location = E.location({name: str(value) for name, value in each["locations"][0].items()})
        return E.annotation(*infons(each), location, E.text(each["text"]))

    def passage(each: dict[str, Any]) -> Any:
        return E.passage(*infons(each), E.offset(str(each["offset"])), *map(annotation, each["annotations"]))

    documents = [E.document(E.id(text.id), *map(passage, _passages(text, found))) for text, found in tagged]
    return etree.tostring(E.collection(E.source(), E.date(), E.key(), *documents), encoding="utf-8")


WRITERS: dict[str, Callable[[Tagged], bytes]] = {"JSON": _json, "TSV": _tsv, "BIOC": _bioc_xml, "BIOCJSON": _bioc_json}
