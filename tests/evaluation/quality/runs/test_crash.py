import os
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from django.db import connection
from django.utils import timezone

from challenges import long_jobs
from documents.models import AnnotationSet
from evaluation.quality.runs.models import ScoringJob
from evaluation.quality.runs.sweep import SCORING, tend_runs, work_off
from tests.evaluation.quality.runs.helpers import API, open_task, read, rows, upload
from tests.support.cast import make_cast
from tests.support.installation import wait_for


@pytest.mark.processes
def test_a_scoring_that_is_killed_starts_again(transactional_db, monkeypatch):
    name, url = connection.settings_dict["NAME"], urlsplit(os.environ["DATABASE_URL"])
    monkeypatch.setenv("DATABASE_URL", url._replace(path=f"/{name}").geturl() if url.scheme else f"sqlite:///{name}")
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[4]))
    monkeypatch.setattr(SCORING, "work", "tests.evaluation.quality.runs.killed.score_and_be_killed")
    cast = make_cast()
    open_task()
    id = upload(cast.member, "dev", rows("dev", 30))["id"]

    wait_for(lambda: tend_runs() or not ScoringJob.objects.get().unfinished, "the scoring", timeout=180)

    run = read(cast.member, f"runs/{id}/")
    assert (run["state"], run["score"]["measures"]["recall"]) == ("done", 0.75) and run["attempts"] > 1
    assert AnnotationSet.objects.filter(kind="prediction", ready=True).count() == 1


def test_one_whose_worker_dies_each_time_fails_and_says_so_but_still_stands(contest, time_machine, mailbox):
    id = upload(contest.member, "test", rows("test", 30))["id"]
    for _ in range(long_jobs.MAX_ATTEMPTS + 1):
        SCORING.claim()
        time_machine.move_to(timezone.now() + 2 * long_jobs.LEASE)

    tend_runs()

    assert "could not be scored" in mailbox.messages[0]["Subject"]
    assert read(contest.organizer, "corpora/test/ranking/")["left_out"] == 1
    contest.organizer.post(f"{API}corpora/test/rescore/")
    work_off()
    assert [row["run"] for row in read(contest.organizer, "corpora/test/ranking/")["ranking"]] == ["run"]
    assert read(contest.member, f"runs/{id}/")["state"] == "done"
