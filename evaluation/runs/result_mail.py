"""Sends the e-mail that tells a user that their run has been scored."""

from django.conf import settings
from django.db import transaction
from django.template.loader import render_to_string
from django.urls import reverse
from django.utils import timezone

from challenges import mail
from common.long_jobs import State
from evaluation.runs.access import RunPermissions, runs_visible_to
from evaluation.runs.descriptions import RunDescriber
from evaluation.runs.models import Run, ScoringJob


def send_notices() -> None:
    due = ScoringJob.objects.filter(mail_due_at__lte=timezone.now()).exclude(finished_at=None)
    for job in due.order_by("mail_due_at"):
        with transaction.atomic():
            if due.filter(pk=job.pk).update(mail_due_at=None) and mail.is_set_up():
                _queue_mail(job.run)


def _queue_mail(run: Run) -> None:
    """The e-mail says only what the user would see on the run's page."""
    user, challenge = run.submitted_by, run.dataset.task.challenge
    if not (user and user.is_active and runs_visible_to(user).filter(pk=run.pk).exists()):
        return
    shown = RunDescriber(RunPermissions(user)).describe(run)
    page = settings.PUBLIC_URL + reverse("run", args=[challenge.slug, run.pk])
    with timezone.override(challenge.zone):
        body = render_to_string("runs/mail.txt", {"run": shown, "task": run.dataset.task, "page": page})
    news = "is scored" if shown["score"] else "is received"
    if shown["state"] == State.FAILED:
        news = "could not be scored"
    mail.queue([user.email], f"[{challenge.name}] Your run {run.name} {news}", body)
