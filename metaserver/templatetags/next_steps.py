"""The lists of next steps that a new organizer and a new team see, computed from what they have done so far."""

from typing import Any, NamedTuple

from django import template
from django.urls import reverse

from challenges import terms
from challenges.models import Challenge, Team
from documents.models import Dataset
from evaluation.runs.models import Run
from scheduler.models import Outcome, Ping, Window

register = template.Library()


class Step(NamedTuple):
    is_done: bool
    label: str
    hint: str
    url: str = ""
    is_optional: bool = False


def _build_context(steps: list[Step]) -> dict[str, Any]:
    return {"steps": [] if all(step.is_done or step.is_optional for step in steps) else steps}


@register.inclusion_tag("next_steps.html")
def organizer_steps(challenge: Challenge) -> dict[str, Any]:
    def link(route: str) -> str:
        return reverse(route, args=[challenge.slug])

    has_task = challenge.tasks.filter(published=True).exists()
    steps = [
        Step(
            bool(challenge.description),
            "Describe the challenge",
            "The description is on its front page. You can also set terms for the data.",
            link("challenge-settings"),
            is_optional=True,
        ),
        Step(
            challenge.phases.exists() or has_task,
            "Set the dates",
            "Servers are measured during a phase. Uploaded runs need none.",
            link("new-phase"),
        ),
        Step(
            Dataset.objects.filter(task__challenge=challenge).exists(),
            "Add your texts",
            "Upload a corpus, with its gold annotations if you have them.",
            link("upload-corpus"),
        ),
        Step(
            has_task or Window.objects.filter(phase__challenge=challenge).exists(),
            "Schedule load, or open a task",
            "A window sends the texts to servers. An open task takes uploaded runs.",
            link("setup") + "#windows",
        ),
        Step(
            challenge.participations.exclude(approved_at=None).exists(),
            "Admit the first team",
            "Invite a team, or approve one that has asked to join.",
            link("admissions"),
        ),
    ]
    return _build_context(steps)


@register.inclusion_tag("next_steps.html")
def team_steps(challenge: Challenge, team: Team) -> dict[str, Any]:
    slug, steps = challenge.slug, []
    if challenge.terms:
        hint = "Until then your team and its servers get no data."
        steps.append(
            Step(terms.may_send_texts(challenge, team.pk), "Accept the terms", hint, reverse("terms", args=[slug]))
        )
    entries = list(challenge.entries.filter(server__team=team, withdrawn_at=None).order_by("pk"))
    has_run = Run.objects.filter(team=team, dataset__task__challenge=challenge).exists()
    if not entries and challenge.tasks.filter(published=True).exists():
        hint = "A run is a file of predictions for a dataset. To be measured live, register a server instead."
        return _build_context([*steps, Step(has_run, "Upload your first run", hint, reverse("tasks", args=[slug]))])
    is_approved = any(entry.approved_at for entry in entries)
    steps += [
        Step(
            bool(entries),
            "Register your server",
            "You get its keys, and a starter server to download.",
            reverse("register-server", args=[slug, team.pk]),
        ),
        Step(
            is_approved or Ping.objects.filter(entry__in=entries, request__outcome=Outcome.ANSWERED).exists(),
            "Test it",
            "A Ping sends it one sample text, and shows what went wrong.",
            reverse("server", args=[slug, entries[-1].pk]) if entries else "",
        ),
        Step(
            is_approved, "Wait for approval", "Once an organizer approves the server, it gets the scheduled requests."
        ),
    ]
    return _build_context(steps)
