"""Fetches documents and writes callbacks for the BeCalm reference server."""

from collections.abc import Callable

import httpx
from lxml import etree

from textmining.formats import becalm
from textmining.formats.bioc import writer
from textmining.identifiers import read_identifiers
from textmining.model import Collection, Document, Mention, Section
from textmining.providers import ServedText
from textmining.reference.taggers import TaggedMention

Tagged = list[tuple[ServedText, list[TaggedMention]]]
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


def _build_collection(tagged: Tagged) -> Collection:
    documents = []
    for text, found in tagged:
        # A response states where each section starts, and does not repeat its text.
        sections = [Section("title", ""), Section("abstract", "", len(text.title) + 1)]
        mentions = [
            Mention("TA".index(section), [(init, end)], term.text, term.type, read_identifiers(term.identifier), 1.0)
            for section, init, end, term in found
        ]
        documents.append(Document(text.id, sections, mentions))
    return Collection(documents)


def _make_writer(write: Callable[[Collection], str]) -> Callable[[Tagged], bytes]:
    return lambda tagged: write(_build_collection(tagged)).encode()


WRITERS = {
    "JSON": _make_writer(becalm.write_json),
    "TSV": _make_writer(becalm.write_tsv),
    "BIOC": _make_writer(writer.write_xml),
    "BIOCJSON": _make_writer(writer.write_json),
}
