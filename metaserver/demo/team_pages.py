"""Adds demo data for a team's pages: a new server version, a server that is not running yet, and queues."""

from django.conf import settings
from django.urls import reverse

from challenges.audit import page_actor
from challenges.models import Challenge, User
from documents.models import Dataset
from metaserver.demo.fleet import SLUG
from metaserver.startup import find_free_port
from scheduler.queues import control
from servers import registry
from servers.models import Entry


def prepare_team() -> str:
    """Change one server's version and register another. Return lines that tell the visitor what to try."""
    flaky = Entry.objects.get(challenge__slug=SLUG, server__name="flaky")
    registry.update_server(flaky.server, {"version": "1.1"})
    about = {name: getattr(flaky.server, name) for name in registry.MANDATORY}
    software = {"version": "starter", "types": ["CHEMICAL", "DISEASE", "GENE"], "formats": ["JSON"]}
    identity = {"name": "starter", "url": f"http://127.0.0.1:{find_free_port('127.0.0.1')}/"}
    starter = registry.register_server(flaky.challenge, flaky.server.team, about | software | identity)
    page = settings.PUBLIC_URL + reverse("server", args=[SLUG, starter.pk])
    stand_in = f"127.0.0.1:{find_free_port('127.0.0.1')}"  # its usual port is the demo's gateway's
    return (
        f"Starter server: as the team, download it from {page} and run it, then Ping\n"
        f"Or, with no account: NER_GATEWAY=http://{stand_in} python3 starter_server.py, and then\n"
        f"  metaserver check {identity['url']} --listen {stand_in} --secret {starter.server.secret}"
    )


def load_queues(organizer: User, member: User, challenge: Challenge) -> str:
    """Start a practice queue, and load two test queues. Return a line that tells the visitor what to try."""
    steady, flaky = (challenge.entries.get(server__name=name) for name in ("steady", "flaky"))
    sets, team = Dataset.objects.filter(task__challenge=challenge), page_actor(member)
    control.start(control.load(steady, sets.get(slug="chemicals-training"), team), team)
    for queue in control.load_all([steady, flaky], sets.get(slug="diseases-test"), page_actor(organizer)):
        control.set_time_limit(queue, team, challenge.deadline)
    page = settings.PUBLIC_URL + reverse("queues", args=[challenge.slug])
    return f"Queues: once the practice phase ends, start flaky's test queue as the team and watch it retry, at {page}"
