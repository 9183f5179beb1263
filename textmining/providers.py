"""The texts that we serve to annotation servers, and the form in which each document source writes them."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import msgspec

from textmining.files.syntax import escape_xml
from textmining.model import Mention, Section

PATENTS, ABSTRACTS, PUBMED = "patents", "abstracts", "pubmed"
PROVIDERS = {PATENTS: "Patents", ABSTRACTS: "Abstracts", PUBMED: "PubMed"}

_CONTROL_CHARACTER = re.compile("[\x00-\x1f\x7f\x85\u2028\u2029\ufffe\uffff]")


def on_one_line(text: str) -> str:
    """Replace each line break, tab or control character with one space, so that no offset moves."""
    return _CONTROL_CHARACTER.sub(" ", text)


def is_same_wording(ours: str | None, theirs: str) -> bool:
    """Compare two texts, treating line breaks as spaces, because some formats cannot carry a line break."""
    if ours is None or len(ours) != len(theirs):
        return False
    return ours == theirs or on_one_line(ours) == on_one_line(theirs)


# Biopython needs the DOCTYPE. It has shipped this version of the DTD for years, so it fetches nothing from NCBI.
_PUBMED_PROLOGUE = (
    '<?xml version="1.0" encoding="UTF-8"?>\n'
    '<!DOCTYPE PubmedArticleSet PUBLIC "-//NLM//DTD PubMedArticle, 1st January 2019//EN" '
    '"https://dtd.nlm.nih.gov/ncbi/pubmed/out/pubmed_190101.dtd">\n'
)


class ServedText(NamedTuple):
    id: str
    title: str
    abstract: str

    @property
    def size(self) -> int:
        return len(self.title.encode()) + len(self.abstract.encode())

    def on_one_line(self) -> "ServedText":
        return ServedText(self.id, on_one_line(self.title), on_one_line(self.abstract))


class TextWithMentions(ServedText):
    """A text of a task that gives its mentions to every system. Their sections are TITLE and ABSTRACT."""

    given: Sequence[Mention] = ()


def get_given_mentions(text: ServedText) -> Sequence[Mention]:
    return text.given if isinstance(text, TextWithMentions) else ()


# Ping uses these texts, which anyone may fetch. They were written for this project and are not real publications.
SAMPLES = {
    provider: ServedText(
        id,
        "Aspirin and ibuprofen in patients with asthma",
        "Sample text for testing an annotation server. Human lung cells given 5 µg of aspirin or β-carotene "
        "released less TNF, and the patients reported no headache. "
        # After this alpha, UTF-16 units differ from code points, so Ping can tell which of them a server counts.
        "With 𝛼-tocopherol, they needed less aspirin and ibuprofen for their asthma.",
    )
    for provider, id in ((PATENTS, "ZZ9900001A1"), (ABSTRACTS, "99900001"), (PUBMED, "99900002"))
}
_OWN_SAMPLE_IDS = {PATENTS: "ZZ999{}A1", ABSTRACTS: "999{}", PUBMED: "999{}"}
_OWN_SAMPLE_DIGITS = 6
PING_TEXT_PREFIX = "PING"  # the id of a text that a team entered for a Ping starts with this


def build_sample_id(provider: str, number: int) -> str:
    """Return one server's own id for the sample. Fetching needs no login, so only the id shows who fetched it."""
    return _OWN_SAMPLE_IDS[provider].format(str(number).zfill(_OWN_SAMPLE_DIGITS)[-_OWN_SAMPLE_DIGITS:])


def find_sample(provider: str, id: str) -> ServedText | None:
    own = _OWN_SAMPLE_IDS[provider].format("[0-9]" * _OWN_SAMPLE_DIGITS)
    return SAMPLES[provider]._replace(id=id) if id == SAMPLES[provider].id or re.fullmatch(own, id) else None


def build_served_text(id: str, sections: Sequence[Section]) -> ServedText:
    """The first section is the title, unless it is an abstract; the rest, joined by a space, are the abstract."""
    texts = [section.text for section in sections]
    if not texts or sections[0].kind == "abstract":
        texts.insert(0, "")
    return ServedText(id, texts[0], " ".join(texts[1:]))


def _build_record(provider: str, text: ServedText) -> dict[str, str]:
    return {
        "externalId": text.id,
        "title": text.title,
        "abstractText" if provider == PATENTS else "text": text.abstract,
    }


def write_json_object(provider: str, text: ServedText) -> bytes:
    return msgspec.json.encode(_build_record(provider, text))


def write_json(provider: str, texts: Sequence[ServedText]) -> bytes:
    return msgspec.json.encode([_build_record(provider, text) for text in texts])


def write_tsv(texts: Sequence[ServedText]) -> bytes:
    return "".join("\t".join(text.on_one_line()) + "\n" for text in texts).encode()


def write_medline(texts: Sequence[ServedText]) -> bytes:
    # Lines are not wrapped, so that no reader has to guess what stood at a line break.
    return "".join(
        f"\nPMID- {text.id}\nTI  - {text.title}\n" + (f"AB  - {text.abstract}\n" if text.abstract else "")
        for text in map(ServedText.on_one_line, texts)
    ).encode()


def write_pubmed_xml(texts: Sequence[ServedText]) -> bytes:
    articles = "".join(
        '<PubmedArticle>\n<MedlineCitation Status="MEDLINE" Owner="NLM">\n'
        f'<PMID Version="1">{escape_xml(text.id)}</PMID>\n<Article>\n'
        f"<ArticleTitle>{escape_xml(text.title)}</ArticleTitle>\n"
        f"<Abstract>\n<AbstractText>{escape_xml(text.abstract)}</AbstractText>\n</Abstract>\n"
        "</Article>\n</MedlineCitation>\n</PubmedArticle>\n"
        for text in texts
    )
    return f"{_PUBMED_PROLOGUE}<PubmedArticleSet>\n{articles}</PubmedArticleSet>\n".encode()
