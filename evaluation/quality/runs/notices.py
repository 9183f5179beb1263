"""The e-mail that follows a run's scoring."""

from datetime import timedelta

from django.conf import settings
from django.template.loader import render_to_string
from django.urls import reverse
from django.utils import timezone

from challenges import mail
from challenges.long_jobs import State
from evaluation.quality.runs.access import Sight, runs_visible_to
from evaluation.quality.runs.describing import Describer
from evaluation.quality.runs.models import Run, ScoringJob

RETRY_AFTER = timedelta(minutes=2)
NEWS_FOR = timedelta(days=1)


def send_notice() -> None:
    """One a sweep, so that a slow mail server holds up little else."""
    now = timezone.now()
    due = ScoringJob.objects.filter(mail_due_at__lte=now).exclude(finished_at=None)
    if (job := due.order_by("mail_due_at").first()) is None:
        return
    # Put off before it is sent: no second worker sends it too, and a crash only delays it.
    if not due.filter(pk=job.pk).update(mail_due_at=now + RETRY_AFTER):
        return
    is_stale = job.finished_at is not None and job.finished_at < now - NEWS_FOR
    if not mail.is_set_up() or is_stale or _tell(job.run):
        ScoringJob.objects.filter(pk=job.pk).update(mail_due_at=None)
    else:  # or a mail server that hangs would hold up settling once for each run
        due.update(mail_due_at=now + RETRY_AFTER)


def _tell(run: Run) -> bool:
    """It says what its reader would see on the run's page."""
    user, challenge = run.submitted_by, run.dataset.task.challenge
    if not (user and user.is_active and runs_visible_to(user).filter(pk=run.pk).exists()):
        return True
    shown = Describer(Sight(user)).whole(run)
    page = settings.PUBLIC_URL + reverse("run", args=[challenge.slug, run.pk])
    with timezone.override(challenge.zone):
        body = render_to_string("runs/mail.txt", {"run": shown, "task": run.dataset.task, "page": page})
    news = "could not be scored" if shown["state"] == State.FAILED else "is scored" if shown["score"] else "is received"
    return mail.send([user.email], f"[{challenge.name}] Your run {run.name} {news}", body)
