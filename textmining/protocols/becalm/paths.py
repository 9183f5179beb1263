"""The paths that a server calls on the gateway, as a team is told them."""

from textmining.providers import ABSTRACTS, PATENTS, PUBMED

PROVIDER_PATHS = {
    PATENTS: "/patentserver/json",
    ABSTRACTS: "/abstractserver/json",
    PUBMED: "/entrez/eutils/efetch.fcgi",
}


def callback_path(format: str) -> str:
    return f"/api/saveAnnotations/{format}"
