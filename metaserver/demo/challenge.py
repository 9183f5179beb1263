"""Fills the demo's challenge with phases, windows, imports, queues and new versions of servers."""

from contextlib import suppress
from datetime import timedelta
from pathlib import Path

from django.core.exceptions import ValidationError
from django.core.files import File
from django.utils import timezone

from challenges.audit import page_actor
from challenges.models import Challenge, Phase, Team, User
from documents.models import CorpusImport, Dataset
from metaserver.demo import SAMPLE_DIR
from metaserver.demo.fleet import PRACTICE, SLUG
from metaserver.demo.local_services import load_pubmed_records, serve_in_thread
from metaserver.demo.tasks import PROVIDER_OF
from metaserver.startup import find_free_port
from organizer import corpora, imports, periods, setup, windows
from scheduler.models import Gap, Window
from scheduler.queues import control
from servers import registry
from servers.models import EntityType, Entry
from textmining.reference.direct import BiocServer
from textmining.reference.fault_profile import FaultProfile
from textmining.reference.taggers import DictionaryTagger, KeywordClassifier, read_dictionary
from textmining.tasks.act import ArticleClassification

# Long enough for the first version to be sent some texts.
SECOND_VERSION_AFTER = 25
_SERVER = "ctd-chem"  # the one that gets a second version


def add_organizer_data(organizer: User, challenge: Challenge) -> None:
    by, tomorrow = page_actor(organizer), timezone.now().replace(minute=0, second=0, microsecond=0) + timedelta(days=1)
    with (SAMPLE_DIR / "abstracts.pubtator").open("rb") as file:
        files = [File(file, "abstracts.pubtator")]
        imports.request_import(challenge.tasks.get(), by, slug="uploaded", files=files, split="development")
    mornings = {"slug": "weekday-mornings", "repeat": "0 9 * * 1-5", "duration": 600, "pattern": "ramp", "rate": 0.5}
    mornings |= {"datasets": list(corpora.get_datasets(challenge).filter(slug="patents")), "paused": True}
    mornings["phase"] = challenge.phases.get(slug=setup.DEFAULT_PHASE)
    windows.save_window(challenge, Window(), mornings, by)
    reason = "To show how maintenance is announced"
    periods.declare(challenge, Gap.Reason.MAINTENANCE, tomorrow, tomorrow + timedelta(minutes=30), reason, by)
    EntityType.objects.create(name="FOOD", proposed_by=challenge.participations.earliest("pk").team)
    challenge.participations.create(team=Team.objects.create(name="Demo applicants"))
    setup.set_organizers(challenge, [organizer], by)


def import_pmids(organizer: User, challenge: Challenge) -> CorpusImport:
    """Import PMIDs from the fake PubMed."""
    first, *others = load_pubmed_records()
    pmids = "\n".join([f"PMID: {first}", *others, first, "99299999"])  # a repeat and an unknown one, for the report
    return imports.request_import(challenge.tasks.earliest("pk"), page_actor(organizer), slug="by-pmid", pmids=pmids)


def publish_practice_phase(organizer: User, challenge: Challenge) -> None:
    """Put a published phase before the blind one. If the two overlapped, visitors would see no availability."""
    by, phase, ends_at = page_actor(organizer), Phase(challenge=challenge), timezone.now() + PRACTICE
    setup.save_phase(challenge.phases.get(), {"starts_at": ends_at}, by)
    setup.save_phase(phase, {"slug": "practice", "kind": Phase.Kind.PRACTICE, "ends_at": ends_at}, by)
    # Visitors would see no quality either, if this phase sent the blinded test set.
    public = list(corpora.get_datasets(challenge).exclude(slug=PROVIDER_OF["test"]))
    for load in (
        {"slug": "warm-up", "duration": PRACTICE.total_seconds(), "rate": 1.5, "canaries": 0.4},
        {"slug": "opening-ramp", "duration": 60, "pattern": "ramp", "rate": 2},
    ):
        windows.save_window(challenge, Window(), load | {"phase": phase, "datasets": public}, by)
    setup.publish(phase, True, by)
    # A new version puts a mark on its response-time chart.
    registry.update_server(challenge.entries.earliest("pk").server, {"version": "1.1"})


def prepare_team() -> Entry:
    """Change one server's version, and register the starter server, which is returned."""
    flaky = Entry.objects.get(challenge__slug=SLUG, server__name="flaky")
    registry.update_server(flaky.server, {"version": "1.1"})
    about = {name: getattr(flaky.server, name) for name in registry.MANDATORY}
    software = {"version": "starter", "types": ["CHEMICAL", "DISEASE", "GENE"], "formats": ["JSON"]}
    identity = {"name": "starter", "url": f"http://127.0.0.1:{find_free_port('127.0.0.1')}/"}
    return registry.register_server(flaky.challenge, flaky.server.team, about | software | identity)


def load_queues(organizer: User, member: User, challenge: Challenge) -> None:
    """Start a practice queue, and load two test queues."""
    steady, flaky = (challenge.entries.get(server__name=name) for name in ("steady", "flaky"))
    datasets, team = Dataset.objects.filter(task__challenge=challenge), page_actor(member)
    control.start(control.load(steady, datasets.get(slug="chemicals-training"), team), team)
    for queue in control.load_all([steady, flaky], datasets.get(slug="diseases-test"), page_actor(organizer)):
        control.set_time_limit(queue, team, challenge.deadline)


def send_triage_sets(organizer: User, challenge: Challenge) -> None:
    """Add the classification datasets to windows that already send the same texts, so the load is unchanged."""
    by = page_actor(organizer)._replace(confirmed=True)  # the practice phase is published already
    public = Dataset.objects.filter(task__challenge=challenge, task__kind=ArticleClassification.name, blinded=False)
    for window in windows.get_windows(challenge).filter(slug__in=("background", "warm-up")):
        sent = list(window.datasets.all())
        labelled = public.filter(corpus__in=[each.corpus_id for each in sent])
        windows.save_window(challenge, window, {"datasets": [*sent, *labelled]}, by)


def serve_second_version(dictionary: Path) -> None:
    tagger = DictionaryTagger(read_dictionary(dictionary)[0][::2])
    url = serve_in_thread(BiocServer(tagger, KeywordClassifier(), FaultProfile(delay=0.01, jitter=0.02)).app)
    with suppress(Entry.DoesNotExist, ValidationError):  # the visitor may have renamed it, or started its queue
        registry.update_server(get_updated_entry().server, {"version": "2", "url": f"{url}/chem"})


def get_updated_entry() -> Entry:
    return Entry.objects.get(challenge__slug=SLUG, server__name=_SERVER)
