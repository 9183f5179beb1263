"""Starts the demo's servers for the Annotate page.

They are entered in a challenge that has ended, because a server that is being measured does not annotate for users.
"""

import random
import re
import secrets
from collections.abc import Sequence
from contextlib import suppress
from datetime import timedelta
from typing import NamedTuple

from django.core.exceptions import ValidationError
from django.utils import timezone
from starlette.applications import Starlette

from challenges.audit import page_actor
from challenges.models import Challenge, User
from consensus.access import list_open_datasets
from consensus.silver.control import start_silver
from documents.gold import publish_gold
from metaserver.demo import SAMPLE_DIR
from metaserver.demo.local_services import serve_in_thread
from organizer.entries import enter_server
from servers.models import Server
from textmining.consensus.merge import VotingRule
from textmining.files.corpus import load_corpus
from textmining.model import Collection, Document
from textmining.providers import ABSTRACTS
from textmining.reference.becalm import ReferenceServer
from textmining.reference.direct import SERVERS
from textmining.reference.fault_profile import FaultProfile
from textmining.reference.taggers import DictionaryTagger, KeywordClassifier, Term, list_terms, read_dictionary

TYPES = ("CHEMICAL", "DISEASE", "GENE", "ORGANISM")


class DemoAnnotator(NamedTuple):
    """A demo server. Its dictionary lacks a share of the sample's terms, and has some wrong words."""

    name: str
    protocol: str
    types: Sequence[str]
    delay: float
    missing_share: float = 0
    wrong_words: int = 0
    hung: bool = False


ANNOTATORS = (
    DemoAnnotator("careful", "bioc", TYPES, 0.2, missing_share=0.25, wrong_words=3),
    DemoAnnotator("eager", "pubannotation", TYPES, 1.2, missing_share=0.08, wrong_words=28),
    DemoAnnotator("clinical", "becalm", TYPES[:3], 2.5, missing_share=0.12, wrong_words=12),
    DemoAnnotator("silent", "pubannotation", TYPES[:2], 0, hung=True),
)


def _build_dictionary(annotator: DemoAnnotator, documents: Sequence[Document]) -> list[Term]:
    rng = random.Random(annotator.name)
    linked = read_dictionary(SAMPLE_DIR / "linked.tsv")[0]
    known = {term.text.casefold(): term for term in (*list_terms(documents), *linked)}
    text = " ".join(section.text for document in documents for section in document.sections).casefold()
    words = rng.sample(sorted(set(re.findall(r"[a-z]{7,}", text)) - set(known)), annotator.wrong_words)
    kept = [term for term in known.values() if rng.random() >= annotator.missing_share and term.type in annotator.types]
    return kept + [Term(word, rng.choice(annotator.types)) for word in words]


def start_annotators(organizer: User, member: User, gateway_url: str) -> None:
    """Start the servers in one thread of this process."""
    by, now = page_actor(organizer), timezone.now()
    documents = [
        each for name in ("abstracts", "patents") for each in load_corpus(SAMPLE_DIR / f"{name}.pubtator").documents
    ]
    challenge = Challenge.objects.create(slug="earlier", name="An earlier demo, whose servers now annotate for users")
    challenge.organizers.add(organizer)
    challenge.phases.create(slug="main", starts_at=now - timedelta(days=60), ends_at=now - timedelta(days=30))
    task = challenge.tasks.create(slug="mentions")
    samples = publish_gold(task, "samples", Collection(documents), ABSTRACTS, by, split="development")
    site, voters = Starlette(), []
    url = serve_in_thread(site)
    for each in ANNOTATORS:
        keys = {"api_key": secrets.token_hex(20), "secret": secrets.token_hex(20)}
        tagger = DictionaryTagger(_build_dictionary(each, documents))
        faults = FaultProfile(delay=each.delay, hung=each.hung)
        if each.protocol in SERVERS:
            app = SERVERS[each.protocol](tagger, KeywordClassifier(), faults).app
        else:
            app = ReferenceServer(tagger, faults, gateway_url, keys["api_key"], keys["secret"], "JSON").app
        site.mount(f"/{each.name}", app)
        values = {
            **{"name": each.name, "url": f"{url}/{each.name}/"},
            **{"institution": "The demo", "administrator": "Demo desk", "email": "desk@example.org"},
            **{"protocol": each.protocol, "language": "Python", "version": "1", "types": each.types},
            **({} if each.protocol in SERVERS else {"formats": ["JSON"], **keys}),
            "method": "A generated dictionary",
            "annotates_for_users": True,
        }
        entered = enter_server(challenge, "Demo annotators", values, by)
        if not each.hung:
            voters.append(entered.entry.server_id)
    # It is being measured, so it shows as unavailable.
    Server.objects.filter(name="steady").update(annotates_for_users=True)
    for user, dataset in ((organizer, samples), *((member, each) for each in list_open_datasets(member)[:1])):
        with suppress(ValidationError):  # the visitor's own corpus may be the sample, and blinded
            start_silver(user, dataset, voters, [], VotingRule(), batch=8)
