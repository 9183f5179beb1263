"""Creates one challenge with two teams, and a logged-in client for each role."""

from types import SimpleNamespace

from django.test import Client

from challenges.models import User
from tests.support.rows import make_challenge, make_dataset, make_entry


def client_of(user):
    client = Client()
    client.force_login(user)
    return client


def make_people():
    challenge = make_challenge()
    make_dataset(challenge)
    entry, rival_entry = make_entry(challenge), make_entry(challenge, "rival")
    users = {name: User.objects.create_user(f"{name}@example.org") for name in ("member", "rival", "outsider")}
    users |= {
        name: User.objects.create_user(f"{name}@example.org", is_organizer=True)
        for name in ("organizer", "other_organizer")
    }
    entry.server.team.members.add(users["member"])
    rival_entry.server.team.members.add(users["rival"])
    challenge.organizers.add(users["organizer"])
    clients = {name: client_of(user) for name, user in users.items()}
    return SimpleNamespace(challenge=challenge, entry=entry, rival_entry=rival_entry, stranger=Client(), **clients)
