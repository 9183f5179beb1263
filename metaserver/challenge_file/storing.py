"""Writing a challenge file's tables to the database. The caller holds the transaction."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any, TypeVar

import msgspec
from django.core.exceptions import NON_FIELD_ERRORS, ValidationError
from django.db.models import Model
from django.utils import timezone

from challenges import invitations
from challenges.models import Challenge, Invitation, Phase, Task, User
from documents.importing import Imported
from documents.models import Dataset
from metaserver.challenge_file import schema
from metaserver.challenge_file.schema import ChallengeFileError, Table, key_of
from metaserver.instants import read_instant
from scheduler.agenda import agenda
from scheduler.models import Window
from servers import registry
from servers.models import Server

M = TypeVar("M", bound=Model)
FIRST_START_AFTER = timedelta(seconds=5)
MIN_KEY_LENGTH = 8
_KEY_OF_FIELD = {"starts_at": "starts", "ends_at": "ends", "batch_min": "batch", "batch_max": "batch"}


@dataclass
class Applied:
    changes: list[str] = field(default_factory=list)
    secrets: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


@contextmanager
def _placed(table: Table, key: str = "") -> Iterator[None]:
    try:
        yield
    except ValidationError as error:
        name, messages = next(iter(error.message_dict.items()))
        name = key or _KEY_OF_FIELD.get(name, name)
        raise ChallengeFileError(
            table.place if name == NON_FIELD_ERRORS else key_of(table, name), messages[0]
        ) from None


def _choose(rows: Mapping[str, M], slug: str | None, table: Table, key: str) -> M:
    if slug is None and len(rows) == 1:
        return next(iter(rows.values()))
    if slug is None or slug not in rows:
        problem = "name one" if slug is None else f"{slug!r} is not one"
        raise ChallengeFileError(key_of(table, key), f"{problem} of: {', '.join(rows) or '(there are none)'}.")
    return rows[slug]


class Store:
    def __init__(self, file: schema.ChallengeFile, corpora: Mapping[str, Imported]) -> None:
        self._file, self._corpora, self._now = file, corpora, timezone.now()
        self._applied = Applied()
        self._challenge = Challenge.objects.select_for_update(no_key=True).filter(slug=file.slug).first() or Challenge()

    def write(self) -> Applied:
        file, challenge = self._file, self._challenge
        names = ("slug", "name", "timezone", "deadline", "heartbeat", "max_open_requests")
        self._save(challenge, file, "challenge", {name: getattr(file, name) for name in names})
        if file.organizers is not None:
            self._organizers(file.organizers)
        for phase in file.phases or ([] if challenge.phases.exists() else [schema.PhaseTable(slug="main")]):
            self._phase(phase)
        for task in file.tasks or ([] if challenge.tasks.exists() else [schema.TaskTable(slug="mentions")]):
            row = challenge.tasks.filter(slug=task.slug).first() or Task(challenge=challenge)
            self._save(row, task, "task", {"slug": task.slug, "kind": task.kind.lower()})
        for corpus in file.corpora:
            self._dataset(corpus)
        for server in file.servers:
            self._server(server)
        for window in file.windows:
            self._window(window)
        self._warn_of_windows()
        return self._applied

    def _save(self, row: Model, table: Table, noun: str, values: dict[str, Any], changed: bool = False) -> None:
        new = row.pk is None
        changed |= new or any(getattr(row, name) != value for name, value in values.items())
        for name, value in values.items():
            setattr(row, name, value)
        if changed:
            with _placed(table):
                row.full_clean()
            # Only these fields: the planner keeps its bookmarks in the same row.
            row.save(update_fields=None if new else list(values))
            self._applied.changes.append(f"{'Created' if new else 'Updated'} {noun} {values['slug']}")

    def _instant(self, table: Table, key: str) -> datetime | None:
        if (value := getattr(table, key)) is None:
            return None
        try:
            return read_instant(value, self._challenge.zone, closing=key == "ends")
        except ValueError as error:
            raise ChallengeFileError(key_of(table, key), str(error)) from None

    def _organizers(self, emails: list[str]) -> None:
        wanted = {email.strip().lower() for email in emails}
        users = {user.email: user for user in User.objects.filter(email__in=wanted)}
        if unknown := wanted - set(users):
            raise ChallengeFileError("organizers", f"{min(unknown)} has no account. Run `metaserver invite` first.")
        if set(self._challenge.organizers.all()) != set(users.values()):
            self._challenge.organizers.set(users.values())
            self._applied.changes.append("Updated the organizers")

    def _phase(self, table: schema.PhaseTable) -> None:
        phase = self._challenge.phases.filter(slug=table.slug).first() or Phase(challenge=self._challenge)
        starts_at, ends_at = (
            self._instant(table, "starts") or phase.starts_at or self._now,
            self._instant(table, "ends"),
        )
        if ends_at and ends_at <= starts_at:
            raise ChallengeFileError(key_of(table, "ends"), "a phase must end after it starts.")
        values = {"slug": table.slug, "kind": table.kind.lower(), "published": table.published}
        self._save(phase, table, "phase", values | {"starts_at": starts_at, "ends_at": ends_at})

    def _datasets(self) -> dict[str, Dataset]:
        return {dataset.slug: dataset for dataset in Dataset.objects.filter(task__challenge=self._challenge)}

    def _dataset(self, table: schema.CorpusTable) -> None:
        tasks = {task.slug: task for task in self._challenge.tasks.order_by("pk")}
        task, imported = _choose(tasks, table.task or next(iter(tasks)), table, "task"), self._corpora[table.slug]
        values = {"slug": table.slug, "task": task, "corpus": imported.corpus, "gold": imported.gold}
        self._save(self._datasets().get(table.slug, Dataset()), table, "corpus", values)

    def _window(self, table: schema.WindowTable) -> None:
        phases = {phase.slug: phase for phase in self._challenge.phases.all()}
        phase = _choose(phases, table.phase, table, "phase")
        if not (datasets := {_choose(self._datasets(), slug, table, "corpora") for slug in table.corpora}):
            raise ChallengeFileError(key_of(table, "corpora"), "name at least one corpus.")
        window = Window.objects.filter(phase__challenge=self._challenge, slug=table.slug).first() or Window()
        first_start = max(timezone.now() + FIRST_START_AFTER, phase.starts_at)
        batch = (table.batch, table.batch) if isinstance(table.batch, int) else table.batch
        copied = ("slug", "duration", "rate", "ramp_from", "burst_size", "canaries", "paused")
        values = {name: getattr(table, name) for name in copied} | {
            "phase": phase,
            "starts_at": self._instant(table, "starts") or window.starts_at or first_start,
            "repeat": " ".join(table.repeat.split()),
            "pattern": table.pattern.lower(),
            "batch_min": batch[0],
            "batch_max": batch[1],
            "seed": window.seed if table.seed is None else table.seed,
        }
        other_corpora = window.pk is not None and set(window.datasets.all()) != datasets
        self._save(window, table, "window", values, changed=other_corpora)
        window.datasets.set(datasets)
        if table.canaries:
            self._applied.warnings.append(f"{table.place}: canaries is stored, but this version sends none.")

    def _warn_of_windows(self) -> None:
        tables = {table.slug: table for table in self._file.windows}
        for window, status, _ in agenda(self._challenge):
            if window.slug not in tables and status not in ("finished", "paused"):
                self._applied.warnings.append(
                    f"window {window.slug} is not in the file, but goes on. To stop it, list it with paused = true."
                )
            elif window.slug in tables and status == "finished" and not window.occurrences.exists():
                self._applied.warnings.append(
                    f"{tables[window.slug].place}: it is in the past or outside its phase, so it sends nothing."
                )

    def _server(self, table: schema.ServerTable) -> None:
        with _placed(table, "team"):
            participation, new_team = invitations.enrol_team(self._challenge, table.team.strip())
        team, name = participation.team, table.name.strip()
        if new_team:
            link = invitations.invite(Invitation.Role.MEMBER, team=team)
            self._applied.secrets.append(f"Invitation for team {team.name}: {link}")
        values = msgspec.to_builtins(table) | {"name": name, "protocol": table.protocol.lower()}
        if "processors" in values:
            values["processors"] = str(values["processors"])
        entry = self._challenge.entries.filter(server__name__iexact=name).first()
        if entry and entry.server.team != team:
            raise ChallengeFileError(key_of(table, "name"), f"team {entry.server.team.name} has a server of this name.")
        with _placed(table):
            if entry is None:
                entry = registry.register_server(self._challenge, team, values)
                self._applied.changes.append(f"Created server {name}")
                generated = [key for key in ("api_key", "secret") if key not in values]
                self._applied.secrets += [f"Server {name}: {key} = {getattr(entry.server, key)}" for key in generated]
            elif registry.update_server(entry.server, values) or entry.approved_at is None:
                self._applied.changes.append(f"Updated server {name}")
        registry.approve(entry)
        self._warn_of_key(table, entry.server)
        registry.accept_types(entry.server.current_version().types)

    def _warn_of_key(self, table: schema.ServerTable, server: Server) -> None:
        shared = Server.objects.filter(api_key=server.api_key).exclude(team=server.team).exists()
        if shared or len(server.api_key) < MIN_KEY_LENGTH:
            flaw = "another team's server has the same key" if shared else "this key is short enough to guess"
            self._applied.warnings.append(f"{key_of(table, 'api_key')}: {flaw}, so others could answer for it.")
