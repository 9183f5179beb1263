"""A project from nothing to gold, once through the pages and once through the API."""

import csv
import io
import re

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.test import Client
from django.urls import reverse

from curation.models import CorpusPart, Project, Workspace
from documents.gold import load_gold_documents
from documents.models import AnnotationSet, Dataset
from metaserver.jobs import EVALUATION
from tests.curation.factories import annotate, list_annotations, mark_done, run_waiting_jobs

FILES = {
    "a.txt": "Aspirin and asthma\nASPIRIN was stopped.",
    "b.html": "<title>Lithium</title><script>alert(1)</script><p>No <b>asthma</b> &lt;img src=x&gt; with aspirin.",
    "c.xml": "<article><title>Gout</title><p>Aspirin worsens <i>gout</i>.</p></article>",
}


def uploads():
    return [SimpleUploadedFile(name, text.encode()) for name, text in FILES.items()]


def disagree(first, second):
    for workspace, name in ((first, "Disease"), (second, "Chemical")):
        annotate(workspace, 0, "Aspirin", MeSH="D001241")
        annotate(workspace, 2, "gout", name, nth=1)
        mark_done(workspace, 0, 1, 2)


def gold():
    return {
        dataset.slug: [(each.id, [mention.text for mention in each.mentions]) for each in load_gold_documents(dataset)]
        for dataset in Dataset.objects.filter(slug__startswith="drugs")
    }


def test_through_the_pages(people):
    manager = people.organizer

    def post(route, *arguments, **values):
        response = manager.post(reverse(f"curation-{route}", args=arguments), values, follow=True)
        assert response.status_code == 200 and not re.search(
            'errorlist|notice (error|bad)" role="alert">', response.text
        )
        run_waiting_jobs()
        return response.text

    def read(route, *arguments, client=manager, **query):
        response = client.get(reverse(f"curation-{route}", args=arguments), query)
        assert response.status_code == 200
        return response.getvalue().decode()

    post("new-project", name="Drugs", guidelines="Mark <b>drugs</b>.", one_class="on")
    id = Project.objects.get().pk
    post("corpus", id, files=uploads(), provider="abstracts")
    next(job for job in EVALUATION if job.name == "tend-projects").run()
    assert "Added 3 documents." in read("project", id) and not CorpusPart.objects.exists()
    for name in ("Chemical", "Disease"):
        post("new-class", id, name=name, colour="#112233")
    post("new-field", id, name="MeSH", identifier="on")
    links = [
        re.search(r"/invit[\w/-]+", post("invite", id, email=each))[0] for each in ("New@x.org", "outsider@example.org")
    ]
    assert people.outsider.get(reverse("curation-project", args=[id])).status_code == 404  # until the link is opened
    (newcomer := Client()).post(links[0], {"password1": "a long password", "password2": "a long password"})
    people.outsider.post(links[1])
    post("new-round", id, suggests="on")
    assert "Mark &lt;b&gt;drugs" in read("project", id, client=newcomer)

    first, second = Workspace.objects.all()
    disagree(first, second)
    assert "outsider@" not in read("round", id, 1, client=newcomer) + read("agreement", id, 1, client=newcomer)
    rows = list(csv.reader(io.StringIO(read("suggestions", first.pk, client=newcomer))))
    assert [row[:7] for row in rows[1:3]] == [
        ["1", "a", "abstract", "0", "7", "ASPIRIN", "Chemical"],
        ["2", "b", "abstract", "27", "34", "aspirin", "Chemical"],
    ]
    post("close", id, 1)
    assert re.findall(r"[\d.]+ %", read("agreement", id, 1).partition("<tbody")[2]) == ["80.0 %", "0 %", "66.7 %"]
    page = read("disagreements", id, client=newcomer)
    assert "1 document differs" in page and page.count("other class") == 4

    post("adjudicate", id, 1, vote="majority")
    adjudicated = Workspace.objects.get(annotator=None)
    assert [row[1] for row in list_annotations(adjudicated)] == ["Aspirin", "ASPIRIN", "aspirin", "Aspirin"]
    annotate(adjudicated, 2, "gout", "Disease", nth=1)
    post("close", id, 2)
    assert "&lt;img src=x&gt;" in read("export", adjudicated.pk, format="inline-html")
    task = people.challenge.tasks.get().pk
    post("publish", adjudicated.pk, task=task, name="drugs", training=34, development=33, test=33, seed=1)

    assert sorted(gold()) == ["drugs-development", "drugs-test", "drugs-training"]
    assert sorted(each for [each] in gold().values()) == [
        ("a", ["Aspirin", "ASPIRIN"]),
        ("b", ["aspirin"]),
        ("c", ["Aspirin", "gout"]),
    ]
    assert "drugs-test, version 1" in read("round", id, 2)
    post("settings", id, delete="")
    assert not Project.objects.exists() and len(gold()) == 3


def test_through_the_api(people):
    def call(method, path, status=200, client=people.organizer, **body):
        options = {} if method == "get" or "files" in body else {"content_type": "application/json"}
        response = getattr(client, method)(f"/api/v1/curation/{path}", body, **options)
        assert response.status_code == status, response.content
        run_waiting_jobs()
        return response.json() if response.get("Content-Type") == "application/json" else response

    call("post", "projects/", 403, client=people.member, name="Drugs")
    project = f"projects/{call('post', 'projects/', 201, name='Drugs')['id']}/"
    assert call("patch", project, nesting=True)["nesting"] is True
    call("patch", project, 400, nestng=True)
    job = call("post", project + "corpus/", 202, files=uploads())
    assert call("get", f"{project}jobs/{job['id']}/")["summary"] == "Added 3 documents."
    call("post", project + "corpus/", 400, files=uploads())
    colours = {call("post", project + "classes/", 201, name=name)["colour"] for name in ("Chemical", "Disease")}
    assert len(colours) == 2
    call("post", project + "fields/", 201, name="MeSH", identifier=True)
    for email in ("organizer@example.org", "other_organizer@example.org"):
        assert call("post", project + "annotators/", 201, email=email)["link"] is None
    assert len(call("post", project + "rounds/", 201, suggests=False)["workspaces"]) == 1  # the manager's own
    call("post", project + "rounds/1/close/", 403, client=people.other_organizer)
    first, second = Workspace.objects.all()
    disagree(first, second)
    call("get", f"workspaces/{second.pk}/export/", 404)
    call("post", project + "rounds/1/close/", 202)

    [pair] = call("get", project + "rounds/1/agreement/")
    assert (pair["scope"], pair["documents"], pair["overall"]["f1"]) == ("done", 3, 0.5)
    assert [each["f1"] for each in pair["classes"]] == [pytest.approx(2 / 3), 0]
    [disputed] = call("get", project + "disagreements/", first=first.pk, second=second.pk)["results"]
    assert (disputed["id"], [(x["type"], x["difference"]) for x in disputed["first"]]) == ("c", [("Disease", "class")])
    adjudicated = call("post", project + "rounds/1/adjudicate/", 201, vote="any")["workspaces"][0]["id"]
    publish = f"workspaces/{adjudicated}/publish/"
    split = {"challenge": people.challenge.slug, "task": "mentions", "name": "drugs", "shares": [0, 0, 100]}
    assert "Close the round" in str(call("post", publish, 400, **split))
    call("post", project + "rounds/2/close/", 202)
    call("post", publish, 202, **split)
    call("post", f"workspaces/{first.pk}/publish/", 202, challenge=people.challenge.slug, corpus="drugs-test")

    assert gold() == {"drugs-test": [("a", ["Aspirin"]), ("b", []), ("c", ["gout"])]}
    version = Dataset.objects.get(slug="drugs-test").gold_versions.get(number=2)
    assert (version.changes["added"], version.changes["removed"], version.changes["ids"]) == (1, 1, ["c"])
    assert b"D001241" in call("get", f"workspaces/{first.pk}/export/", format="pubtator").getvalue()
    assert "round:2" in [each["key"] for each in call("get", project + "sources/")]
    assert AnnotationSet.objects.filter(corpus=Project.objects.get().corpus, kind="gold").count() == 2
