"""Tests uploading a run, and the faults and warnings that it gets."""

import gzip

import pytest
from django.test import Client
from django.utils import timezone

from challenges.models import Task, User
from challenges.rate_limits import Rate
from documents.collections import load_collection
from documents.corpus_import import ignore_progress
from documents.models import Dataset
from evaluation.runs import uploads as uploading
from evaluation.runs.content import store_on_texts
from evaluation.runs.file_checks import read_run
from evaluation.runs.models import Run
from evaluation.runs.periodic_job import REPORTS, SCORING, follow_runs, run_pending
from scheduler.runtime.models import WorkerCall
from tests.evaluation.runs.helpers import API, PAGES, read, rows, set_gold, upload, uploads
from tests.support.mailbox import send_all_queued
from textmining.files.sources import Upload
from textmining.scoring.results import Rejected

MIB = 1024**2


def test_a_practice_run_is_scored_then_mailed_once_and_only_its_team_sees_it(contest, mailbox):
    sent = contest.member.post(f"{PAGES}corpora/dev/upload-run/", {"files": uploads(rows("dev", 30, 20))})
    assert "Waiting for the worker" in contest.member.get(sent.url).text

    run_pending()
    follow_runs()
    follow_runs()

    page, run = contest.member.get(sent.url).text, Run.objects.get()
    assert all(figure in page for figure in ("0.6000", "0.7500", "0.6667", "See where it is wrong"))
    send_all_queued()
    [message] = mailbox.messages
    assert message["To"] == "member@example.org" and "F1: 0.6667" in message.get_content()
    assert [client.get(sent.url).status_code for client in (contest.rival, contest.outsider)] == [404, 404]
    assert read(contest.rival, "runs/")["count"] == 0
    stored = load_collection(contest.dev.corpus, store_on_texts(run, ignore_progress)).documents
    assert [mention.text for mention in stored[0].mentions] == ["Aspirin", "helps"]


def test_in_a_rush_every_run_is_scored_before_the_reports_are_written(contest):
    first, second = (upload(contest.member, "dev", rows("dev", right))["id"] for right in (10, 20))
    SCORING.run(*SCORING.claim())

    page = contest.member.get(f"{PAGES}runs/{first}/").text
    assert "0.2500" in page and "report follows" in page and REPORTS.claim() is None
    run_pending()
    assert all("See where it is wrong" in contest.member.get(f"{PAGES}runs/{id}/").text for id in (first, second))


def test_a_report_also_waits_while_uploads_wait_to_be_checked(contest):
    upload(contest.member, "dev", rows("dev", 10))
    check = WorkerCall.objects.create(function="check", is_download=False, expires_at=timezone.now())

    [scored] = SCORING.run_waiting()
    assert scored.run.result and REPORTS.claim() is None
    check.delete()
    assert [job.run for job in REPORTS.run_waiting()] == [scored.run]


def test_every_faulty_line_is_listed_and_no_run_is_spent(contest):
    faulty = b"200\tT:0:7\n201\tT:0\n202\tT:0:7\n203\tX:1:2\n\tT:0:7\n"

    refusal = upload(contest.member, "test", {"run.tsv.gz": gzip.compress(faulty)}, 400)
    page = contest.member.post(f"{PAGES}corpora/test/upload-run/", {"files": uploads(faulty)}).text

    assert [each["place"] for each in refusal["faults"]] == [f"run.tsv.gz, line {number}" for number in (2, 4, 5)]
    assert "run.tsv, line 4" in page and not Run.objects.exists()


def test_a_list_of_faults_that_may_not_be_whole_says_so():
    def places(data):
        with pytest.raises(Rejected) as refusal:
            read_run([Upload("run", data)], "mentions", None, MIB)
        return [each.place for each in refusal.value.problems]

    good, bad = b"200\tT:0:7\n", b"201\tT:0\n"
    assert places((good + bad) * 40) == [f"run, line {number}" for number in range(2, 81, 2)]
    assert places((good + bad) * 120)[98:] == ["run, line 198", ""]
    assert places(b"<collection>\n<document>\n</collection>")[1:] == [""]


def test_an_empty_file_or_one_of_another_set_is_refused_and_a_check_stores_nothing(contest):
    Task.objects.update(options={"types": ["HIDDENCLASS"]})
    mistyped = b"200\tT\t0\t7\tAspirin\tDISEASE\n"
    faults = [upload(contest.member, "test", data, 400)["faults"] for data in (b"", rows("dev", 3), mistyped)]
    Task.objects.update(options={})
    checked = upload(contest.member, "test", b"200\tT\t1\t8\tAspirin\tHIDEN\n999\tT\t0\t1\tA\n", 200, check_only=True)

    causes = ("no prediction", "100 is not in this dataset", "No prediction has a type")
    assert all(cause in found[0]["message"] for cause, found in zip(causes, faults, strict=True))
    assert checked["warnings"] == [
        "run.tsv, line 1: no public gold of this task has the type 'HIDEN'. Is it misspelt?",
        "run.tsv, line 1: these offsets cover 'spirin ', not 'Aspirin'.",
        "run.tsv, line 2: document 999 is not in this dataset.",
    ]
    assert not Run.objects.exists()


def test_what_is_said_of_a_file_is_the_same_whatever_the_blinded_gold(contest):
    """bc-evaluate refuses a repeat only in a document that has gold, which would tell which documents do."""
    Task.objects.update(options={"compat": "bc-evaluate-3"})

    def replies():
        repeat, doubtful = rows("test", 40) + b"239\tT:0:7\n", b"239\tT\t1\t8\tAspirin\tOTHER\n"
        return upload(contest.member, "test", repeat, 400), upload(contest.member, "test", doubtful, 200, check_only=1)

    before = replies()
    set_gold("test", annotated=1)

    assert replies() == before and before[0]["faults"][0]["place"] == "run.tsv, line 41"
    assert "HIDDENCLASS" not in str(before)


def test_texts_that_are_not_released_are_not_quoted_nor_can_their_ids_be_guessed(contest):
    Task.objects.update(test_starts_at=None)

    run = upload(contest.member, "test", b"200\tT\t0\t13\tx\n200\tA\t0\t999\ty\n")

    assert (run["read"]["predictions"], run["read"]["warnings"]) == (2, [])
    inside, outside = (upload(contest.member, "test", b"%d\tT:0:7\n" % id * 2, 200, check_only=1) for id in (200, 900))
    assert inside == outside and inside["warning_count"] == 1


def test_a_public_set_that_would_reveal_a_blinded_one_takes_no_run(contest):
    Dataset.objects.create(task=contest.dev.task, slug="twin", corpus=contest.dev.corpus, gold=contest.dev.gold)

    assert "is withheld from the teams" in str(upload(contest.member, "dev", rows("dev", 1), 400))
    assert upload(contest.member, "test", b"200\tT\t0\t7\tAspirin\tGUESS\n", 200, check_only=1)["warnings"] == []


def test_size_and_rate_are_limited(contest, monkeypatch):
    monkeypatch.setattr(uploading, "UPLOADS", Rate("uploads", 3, 3600))
    monkeypatch.setattr(uploading, "MAX_RUN_BYTES", MIB)
    strict = Client(enforce_csrf_checks=True)
    strict.force_login(User.objects.get(email="member@example.org"))

    for base in (API, PAGES):
        url = f"{base}corpora/dev/upload-run/"
        assert "1 MiB at most" in strict.post(url, CONTENT_LENGTH=str(9 * MIB)).text
        assert strict.post(url, {"files": uploads(rows("dev", 1))}).status_code == 403
    assert "one .zip" in upload(contest.member, "dev", {f"{n}.a2": b"" for n in range(101)}, 413)["detail"]
    assert "1 MiB at most" in upload(contest.member, "dev", b"x" * (MIB + 1), 400)["files"][0]
    assert "larger than 1 MiB" in str(upload(contest.member, "dev", gzip.compress(b"x" * 2 * MIB), 400))
    assert "1,000,000 lines" in str(upload(contest.member, "dev", b"\n" * 1_000_001, 400))
    assert "limit is 3" in upload(contest.member, "dev", rows("dev", 1), 429)["detail"]
    upload(contest.member, "test", rows("test", 1))  # practice never uses up the allowance for final runs
