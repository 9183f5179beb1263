"""Tests of importing a corpus from files or from PubMed."""

import gzip
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from itertools import pairwise

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import connection
from django.test import Client
from django.utils import timezone

from challenges.audit import FILE_ACTOR
from challenges.models import User
from common import long_jobs
from documents import eutils
from documents.models import CorpusImport, Dataset, UploadPart
from metaserver.jobs import EVALUATION
from organizer import imports
from organizer.challenge_file.loader import apply_file
from organizer.imports import IMPORTS
from tests.organizer.helpers import API, CORPUS, SETUP, call, read_audit_log, run_next_import
from tests.support.installation import toml, wait_for
from tests.support.rows import make_challenge

MIB = 1024**2
TEXTS, GOLD = b"7\tAspirin\tHelps asthma.\n", b"7\tA\t6\t12\tasthma\tDISEASE\n7\tT\t0\t3\tIbuprofen\tCHEMICAL\n"


def upload(client, files, gold=(), status=202, **fields):
    named = {"files": dict(files), "gold": dict(gold)}
    sent = {field: [SimpleUploadedFile(*each) for each in given.items()] for field, given in named.items()}
    response = client.post(f"{API}imports/", {"slug": "new"} | sent | fields)
    assert response.status_code == status, response.content
    return response.json()


def fetched(people, pmids):
    call(people.organizer, "post", "imports/", 202, slug="new", pmids=pmids)
    return run_next_import()


def served_ids(slug="new"):
    members = Dataset.objects.get(slug=slug).corpus.members.order_by("position")
    return list(members.values_list("document__served_id", flat=True))


def test_a_corpus_with_separate_gold_gets_a_report_that_names_the_uploaded_file(people, monkeypatch):
    monkeypatch.setattr(imports, "PART_BYTES", 7)
    queued = upload(people.organizer, {"texts.tsv.gz": gzip.compress(TEXTS)}, {"gold.tsv": GOLD})
    assert (queued["state"], queued["report"]) == ("waiting", None) and not Dataset.objects.filter(slug="new")

    run_next_import()

    report = call(people.organizer, "get", f"imports/{queued['id']}/")["report"]
    assert (report["documents"], report["mentions"], report["warning_count"]) == (1, 2, 1)
    assert report["warnings"][0].startswith("gold.tsv, line 2: ")
    assert call(people.organizer, "get", "corpora/new/")["has_gold"]
    assert "gold.tsv, line 2" in people.organizer.get(f"{SETUP}imports/{queued['id']}/").text
    for _ in range(UploadPart.objects.count()):
        next(job for job in EVALUATION if job.name == "tend-imports").run()
    assert not UploadPart.objects.exists()


def test_several_files_make_one_corpus_which_is_replaced_only_on_request(people):
    files = {"11.txt": b"Title\nOne.", "12.txt": b"Title\nTwo."}
    assert list(upload(people.organizer, files, status=400, slug="abstracts")) == ["slug"]

    upload(people.organizer, files, slug="abstracts", replace=True)
    run_next_import()

    assert served_ids("abstracts") == ["11", "12"] and read_audit_log()[-1] == ("updated", "corpus", "abstracts")


def test_a_faulty_file_fails_with_its_place_and_changes_nothing(people):
    upload(people.organizer, {"cut.xml": b"<collection>\n<document>"}, slug="abstracts", replace=True)

    job = run_next_import()

    assert job.state == "failed" and job.error.startswith("cut.xml, line 2: invalid XML")
    assert served_ids("abstracts") == ["1", "2", "3", "4", "5"] and read_audit_log()[-1] == (
        "failed",
        "import",
        "abstracts",
    )


def test_the_size_limit_applies_before_and_after_decompression(people, settings):
    settings.MAX_UPLOAD_BYTES = MIB
    half = gzip.compress(b"Title\n" + b"x " * 300_000)

    assert "1 MiB at most" in upload(people.organizer, {"a": b"x" * MIB}, {"b": b"x"}, status=400)["files"][0]
    upload(people.organizer, {"1.txt.gz": half, "2.txt.gz": half})

    assert "larger than 1 MiB, unpacked" in run_next_import().error


@pytest.mark.parametrize("url", [f"{API}imports/", f"{SETUP}upload/"])
def test_an_upload_is_refused_by_its_declared_length_and_without_a_csrf_token(people, url):
    client = Client(enforce_csrf_checks=True)
    client.force_login(User.objects.get(email="organizer@example.org"))

    refusal = client.post(url, {"slug": "new"}, CONTENT_LENGTH=str(200 * MIB))

    assert refusal.status_code == 413 and "100 MiB at most" in refusal.text
    assert client.post(url, {"slug": "new", "files": SimpleUploadedFile("a", CORPUS)}).status_code == 403


def test_a_challenges_imports_run_one_at_a_time_and_a_silent_one_is_tried_again_then_failed(people, time_machine):
    first, second = (upload(people.organizer, {"a": CORPUS}, slug=slug)["id"] for slug in ("one", "two"))

    claims = []
    for _ in range(long_jobs.MAX_ATTEMPTS + 1):
        claims += [IMPORTS.claim(), IMPORTS.claim()]
        time_machine.move_to(timezone.now() + long_jobs.LEASE + timedelta(seconds=1))
    IMPORTS.run(first, 1)  # the first attempt wakes up

    assert claims == [(first, 1), None, (first, 2), None, (first, 3), None, (second, 1), None]
    assert "interrupted 3 times" in CorpusImport.objects.get(pk=first).error
    assert not Dataset.objects.filter(slug="one")


def test_several_challenges_import_at_once_but_only_one_from_ncbi(db, ncbi):
    sources = [{"pmids": "12345"}, {"pmids": "12345"}, {"files": [SimpleUploadedFile("a", CORPUS)]}]
    first, _, third = (
        imports.request_import(make_challenge(f"c{number}").tasks.get(), FILE_ACTOR, slug="new", **source).pk
        for number, source in enumerate(sources)
    )

    assert [IMPORTS.claim() for _ in sources] == [(first, 1), (third, 1), None]


def test_an_import_that_waits_for_ncbi_keeps_its_lease(transactional_db, ncbi, monkeypatch):
    monkeypatch.setattr(long_jobs, "RENEW_EVERY", 0.02)
    imports.request_import(make_challenge().tasks.get(), FILE_ACTOR, slug="new", pmids="12345")
    ncbi.open.clear()

    with ThreadPoolExecutor() as pool:
        running = pool.submit(lambda: (run_next_import().state, connection.close())[0])
        wait_for(lambda: ncbi.calls, "the call", every=0.02)
        called_at = timezone.now()
        wait_for(CorpusImport.objects.filter(alive_at__gt=called_at).exists, "a renewal", every=0.02)
        ncbi.open.set()

    assert running.result() == "done"


def test_an_upload_that_the_web_process_never_finished_fails(people):
    upload(people.organizer, {"a": CORPUS})
    CorpusImport.objects.update(state="receiving", alive_at=timezone.now() - 2 * long_jobs.LEASE)

    assert IMPORTS.claim() is None and "cut off" in CorpusImport.objects.get().error


def test_an_import_cancelled_while_it_runs_makes_no_corpus(people, ncbi, monkeypatch):
    def fetch_then_cancel(*arguments, fetch=eutils.fetch):
        collection = fetch(*arguments)
        people.organizer.post(f"{SETUP}imports/{CorpusImport.objects.get().pk}/cancel/")
        return collection

    monkeypatch.setattr(eutils, "fetch", fetch_then_cancel)

    assert fetched(people, "12345").error == "Cancelled by organizer@example.org."
    assert not Dataset.objects.filter(slug="new")


def test_pmids_are_fetched_in_order_within_ncbis_limits(people, ncbi, settings, monkeypatch):
    monkeypatch.setattr(eutils, "PAUSE", 0.34)
    settings.NCBI_EMAIL, settings.NCBI_API_KEY = "desk@example.org", "ours"
    pmids = [str(number) for number in range(500_450, 500_000, -1)]
    ncbi.missing, ncbi.without_abstract, ncbi.abstract = {pmids[1]}, {pmids[2]}, "Long. " * 1000  # over 1 MiB a call

    job = fetched(people, "\n".join([*pmids, pmids[0]]))

    assert served_ids() == [pmids[0], *pmids[2:]] and job.provider == "pubmed"
    assert job.report["warnings"] == [
        "repeated PMIDs are kept once (1 left out).",
        "PMID 500449: PubMed has no such record; left out.",
        "PMID 500448: it has no abstract; its title is kept.",
    ]
    assert [len(each["id"].split(",")) for each in ncbi.calls] == [200, 200, 50]
    assert all(later["at"] - earlier["at"] > 1 / 3 for earlier, later in pairwise(ncbi.calls))
    assert {(each["path"], each["db"], each["tool"], each["email"], each["api_key"]) for each in ncbi.calls} == {
        ("/entrez/eutils/efetch.fcgi", "pubmed", "annotation-metaserver", "desk@example.org", "ours")
    }


@pytest.mark.parametrize(
    ("replies", "calls", "error"),
    [
        ([(429, "{}"), (200, "<PubmedArticleSet><Pubmed")], 3, ""),
        ([(502, "")] * 3, 3, "HTTP status 502"),
        ([(400, "<eFetchResult><ERROR>proxy_stream(): 502 <html>")], 2, ""),
        (
            [(400, "<eFetchResult><ERROR> Failed to connect </ERROR></eFetchResult>")] * 3,
            3,
            "400: Failed to connect. No",
        ),
        ([(400, '{"error": "API key invalid", "api-key": "ours"}')], 1, "Check METASERVER_NCBI_API_KEY"),
        ([(404, "")], 1, "HTTP status 404"),
        ([(200, "<eFetchResult><ERROR>Backend failed</ERROR></eFetchResult>")] * 3, 3, "Backend failed"),
        ([(200, "<PubmedArticleSet/>")], 1, "PubMed has none of these"),
    ],
)
def test_a_temporary_error_is_retried_and_no_error_is_taken_for_missing_records(people, ncbi, replies, calls, error):
    ncbi.scripted = list(replies)

    job = fetched(people, "12345")

    assert (len(ncbi.calls), job.state) == (calls, "failed" if error else "done") and error in job.error


def test_a_private_mirror_needs_no_network_opened_to_teams(people, ncbi, settings):
    settings.ALLOWED_NETWORKS = []

    assert fetched(people, "12345").state == "done"
    assert served_ids() == ["12345"]


def test_the_page_takes_a_file_of_pmids_and_says_what_is_wrong_with_a_list(people, ncbi, settings):
    fields = {"slug": "new", "provider": "pubmed"}
    assert "is a PubMed Central id" in people.organizer.post(f"{SETUP}pubmed/", fields | {"pmids": "PMC123"}).text

    people.organizer.post(f"{SETUP}pubmed/", fields | {"listed": SimpleUploadedFile("a.csv", b"PMID,Year\n12345,2019")})
    run_next_import()

    assert served_ids() == ["12345"]
    settings.EUTILS_URL = ""
    assert (
        "turned imports from PubMed off"
        in call(people.organizer, "post", "imports/", 400, slug="b", pmids="1")["pmids"][0]
    )


def test_a_challenge_file_fetches_its_pmids_once(db, ncbi, tmp_path):
    (tmp_path / "file.toml").write_text(toml({"slug": "a", "name": "A", "corpora": [{"slug": "new", "pmids": "ids"}]}))

    def apply(pmids):
        (tmp_path / "ids").write_text(pmids)
        return apply_file(tmp_path / "file.toml").changes, len(ncbi.calls)

    apply("12345 23456")
    ncbi.abstract = "Revised."
    assert (apply("12345\n23456"), apply("34567")) == (([], 1), (["Updated corpus new"], 2))
