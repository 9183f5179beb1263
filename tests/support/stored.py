"""Reading an installation's data back through the product, to compare it across versions."""

import json
from pathlib import Path

FIXTURES = Path(__file__).parents[1] / "fixtures" / "databases"
BACKUPS = FIXTURES.parent / "backups"

# What no command prints. When a model changes, change this to give the same values.
_UNREPORTED = """
import hashlib, json
from documents.models import Document, Markup
from scheduler.models import Ping, Response, Window
from scheduler.pings import steps_of

def digest(value):
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()

def ordered(model):
    return model.objects.order_by("pk")

print(json.dumps({
    "users": [[each.email, each.check_password("fixture"), each.teams.get().name] for each in ordered(User)],
    "servers": [[each.name, each.api_key, each.secret, each.current_version().url] for each in ordered(Server)],
    "windows": [[each.slug, each.rate, each.seed, each.datasets.count()] for each in ordered(Window)],
    "texts": digest([each.served() for each in ordered(Document)]),
    "gold": digest([each.mentions for each in ordered(Markup)]),
    "responses": digest([[each.verdict, each.body().hex()] for each in ordered(Response)]),
    "pings": [[step.result for step in steps_of(each)] for each in ordered(Ping)],
}))
"""


def in_shell(installation, code):
    return installation.run("manage", "shell", "--verbosity=0", "--command", code).stdout


def read_back(installation):
    return {
        "report": installation.report("trial"),
        **{table: installation.export("trial", table) for table in ("requests", "incidents", "outages")},
        "unreported": json.loads(in_shell(installation, _UNREPORTED)),
    }
