"""Something on each of the organizer's pages."""

from datetime import timedelta

from django.core.files import File
from django.utils import timezone

from challenges.audit import on_page
from challenges.models import Challenge, Team, User
from metaserver.demo import SAMPLE_DIR
from metaserver.organizing import corpora, imports, organizers, periods, windows
from scheduler.models import Gap, Window
from servers.models import EntityType


def give_work_to(organizer: User, challenge: Challenge) -> None:
    by, tomorrow = on_page(organizer), timezone.now().replace(minute=0, second=0, microsecond=0) + timedelta(days=1)
    with (SAMPLE_DIR / "abstracts.pubtator").open("rb") as file:
        files = [File(file, "abstracts.pubtator")]
        imports.request_import(challenge.tasks.get(), by, slug="uploaded", files=files, split="development")
    mornings = {"slug": "weekday-mornings", "repeat": "0 9 * * 1-5", "duration": 600, "pattern": "ramp", "rate": 0.5}
    mornings |= {"datasets": list(corpora.datasets_of(challenge).filter(slug="patents")), "paused": True}
    windows.save_window(challenge, Window(), mornings, by)
    reason = "To show how maintenance is announced"
    periods.declare(challenge, Gap.Reason.MAINTENANCE, tomorrow, tomorrow + timedelta(minutes=30), reason, by)
    EntityType.objects.create(name="FOOD", proposed_by=challenge.participations.earliest("pk").team)
    challenge.participations.create(team=Team.objects.create(name="Demo applicants"))
    organizers.set_organizers(challenge, [organizer], by)
