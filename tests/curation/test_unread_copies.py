"""A copy that its annotator never worked on neither outvotes a person nor counts as agreement."""

import pytest
from django.urls import reverse

from curation.models import Project
from curation.rounds import control
from curation.rounds.agreement import compare_round
from documents.corpus_import import store_annotations
from tests.curation.editor.api import Api
from tests.curation.factories import TEXTS, by, close, list_annotations, make_project, run_waiting_jobs, user
from tests.support.people import client_of
from textmining.model import Document, Mention, title_and_abstract

pytestmark = pytest.mark.django_db
BOSS = "boss@example.org"
WRONG = {"section": 0, "start": 0, "end": 7, "type": "Disease"}  # Aspirin
RIGHT = WRONG | {"type": "Chemical"}


def start(project, source):
    round = control.start_round(Project.objects.get(pk=project.pk), by(), start=source)
    run_waiting_jobs()
    return list(round.workspaces.all())


@pytest.fixture
def workspaces():
    """A tagger has called the first word of each document a disease."""
    project = make_project(annotators=("ann@example.org", "bob@example.org", "cy@example.org"))
    tagged = [Document(f"d{number}", title_and_abstract(*pair)) for number, pair in enumerate(TEXTS, 1)]
    for document, word in zip(tagged, ("Aspirin", "Breast", "Lithium"), strict=True):
        document.mentions = [Mention(0, [(0, len(word))], word, "Disease")]
    project.came_with = store_annotations(project.corpus, tagged, "silver")
    project.save()
    return start(project, "corpus")


def save(workspace, number=1, **change):
    assert Api(workspace, workspace.name).change(number, **change).status_code == 200


def adjudicate(workspace):
    close(workspace)
    adjudicated = control.adjudicate(workspace.round, by()).workspaces.get()
    return adjudicated, run_waiting_jobs().warnings


def test_one_correction_beats_two_unread_copies_and_the_adjudicator_is_told(workspaces):
    ann, bob, cy = workspaces
    save(ann, remove=[WRONG], add=[RIGHT])
    Api(bob, bob.name).document(1)  # the editor also fetches documents that are never shown
    save(bob, 2, done=True)
    save(cy, 2, remove=[WRONG | {"end": 6}])

    adjudicated, warnings = adjudicate(ann)

    assert [row[1:3] for row in list_annotations(adjudicated)] == [
        ("Aspirin", "Chemical"),
        ("Breast", "Disease"),
        ("Lithium", "Disease"),
    ]
    sheets = [Api(adjudicated, BOSS).document(number) for number in (1, 2, 3)]
    assert [(each["annotators"], each["done"]) for each in sheets[:2]] == [
        ([ann.name], False),
        ([bob.name, cy.name], True),
    ]
    assert sheets[1]["turnout"] == (
        "Voted: bob@example.org. Left out: ann@example.org, who did not work on it; "
        "cy@example.org, who did not mark it done."
    )
    assert sheets[2]["turnout"].startswith("No annotator worked on this document.") and not sheets[2]["done"]
    assert warnings[0].startswith("No annotator worked on 1 document ")
    assert warnings[3].startswith("cy@example.org has no vote on 2 documents")
    assert warnings[3].endswith("did not work on it (1), did not mark it done (1).")


def test_a_bulk_edit_outvotes_an_unread_copy_but_not_an_annotator_who_read_it(workspaces):
    ann, bob, _ = workspaces
    api = Api(ann)
    for term in ("aspirin", "lithium"):
        api.run(api.count("delete", term))
    save(bob, add=[{"section": 0, "start": 12, "end": 18, "type": "Disease", "origin": "automatic"}])

    assert [each.documents for each in compare_round(user(BOSS), ann.round)] == [0, 0, 0]
    assert [row[1] for row in list_annotations(adjudicate(ann)[0])] == ["Aspirin", "asthma", "Breast"]


@pytest.mark.parametrize(("source", "voters"), [("round:1", ["ann"]), ("workspace:{bob}", ["ann", "bob", "cy"])])
def test_only_ones_own_earlier_work_keeps_a_vote_and_none_of_it_is_agreement(workspaces, source, voters):
    ann, bob, _ = workspaces
    save(ann, remove=[WRONG], add=[RIGHT], done=True)
    close(ann)
    again = start(ann.round.project, source.format(bob=bob.pk))[0]

    sheet = Api(adjudicate(again)[0], BOSS).document()

    assert (sheet["annotators"], sheet["done"]) == ([f"{name}@example.org" for name in voters], False)
    assert sheet["annotations"][0]["type"] == ("Chemical" if voters == ["ann"] else "Disease")
    for against in (None, 1):
        assert [each.overall.f1 for each in compare_round(user(BOSS), again.round, against, "worked")] == [None] * 3


def test_agreement_counts_what_both_worked_on_and_says_what_it_left_out(workspaces):
    ann, bob, _ = workspaces
    save(ann, remove=[WRONG], add=[RIGHT])
    save(ann, 2, remove=[WRONG | {"end": 6}])
    save(bob, add=[{"section": 0, "start": 12, "end": 18, "type": "Disease"}])
    close(ann)  # which accepts a suggestion for Bob in the last document
    client, where = client_of(user(BOSS)), [ann.round.project_id, 1]

    def first_pair(**query):
        return client.get(reverse("api-curation-agreement", args=where), query).json()[0]

    pair = first_pair()

    assert (pair["scope"], pair["documents"], pair["overall"]["f1"]) == ("worked", 1, 0)
    assert [each["untouched"] for each in pair["unworked"]] == [1, 2]
    assert first_pair(documents="all")["overall"]["matched"] == 1
    page = reverse("curation-agreement", args=where)
    assert "bob@example.org did not work on 2." in client.get(page).text
    assert "Both worked on only 1 of these" in client.get(page, {"documents": "all"}).text
    assert "0 of 3 done, 2 in progress" in client.get(reverse("curation-round", args=where)).text
    assert "did not work on 2 documents" in client.get(reverse("curation-publish", args=[bob.pk])).text
    unread = client.get(reverse("curation-disagreements", args=where[:1]), {"second": workspaces[2].pk}).text
    assert "nothing to compare" in unread and "0 documents differ" not in unread
