"""What the demo's team has done: changed a server's version, and registered one that is not running yet."""

from django.conf import settings
from django.urls import reverse

from metaserver.demo.fleet import SLUG
from metaserver.startup import free_port
from servers import registry
from servers.models import Entry


def prepare_team() -> str:
    """Returns what the visitor can try."""
    flaky = Entry.objects.get(challenge__slug=SLUG, server__name="flaky")
    registry.update_server(flaky.server, {"version": "1.1"})
    about = {name: getattr(flaky.server, name) for name in registry.MANDATORY}
    software = {"version": "starter", "types": ["CHEMICAL", "DISEASE", "GENE"], "formats": ["JSON"]}
    identity = {"name": "starter", "url": f"http://127.0.0.1:{free_port('127.0.0.1')}/"}
    starter = registry.register_server(flaky.challenge, flaky.server.team, about | software | identity)
    page = settings.PUBLIC_URL + reverse("server", args=[SLUG, starter.pk])
    stand_in = f"127.0.0.1:{free_port('127.0.0.1')}"  # its usual port is the demo's gateway's
    return (
        f"Starter server: as the team, download it from {page} and run it, then Ping\n"
        f"Or, with no account: NER_GATEWAY=http://{stand_in} python3 starter_server.py, and then\n"
        f"  metaserver check {identity['url']} --listen {stand_in} --secret {starter.server.secret}"
    )
