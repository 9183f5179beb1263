"""The editor stores what the curator meant, and says so when it cannot."""

import pytest
from django.urls import reverse

from consensus.models import Silver
from curation.models import Workspace
from curation.projects import setup
from curation.rounds import control
from documents.corpus_import import store_annotations
from documents.gold import publish_gold
from tests.curation.editor.api import Api
from tests.curation.editor.browsing import rows_of, sees
from tests.curation.factories import (
    TEXTS,
    annotate,
    by,
    close,
    make_project,
    mark_done,
    open_round,
    run_waiting_jobs,
    user,
)
from tests.support.rows import make_challenge
from textmining.model import Collection, Document, Mention, title_and_abstract

pytestmark = pytest.mark.xdist_group("editor")
BOSS = "boss@example.org"


@pytest.fixture
def project(transactional_db):
    made = make_project()
    made.extra_fields.create(name="Comment")
    return made


@pytest.fixture
def workspace(project):
    return open_round(project, suggests=False)[0]


def stored(workspace):
    """Each annotation's text and class, then the values of its fields."""
    rows = rows_of(workspace, "text", "entity_class__name", "fields")
    return [(text, type, *(fields[key] for key in sorted(fields, key=int))) for text, type, fields in rows]


def type_in(editor, label, text):
    editor.page.get_by_label(label, exact=True).click()
    editor.page.keyboard.type(text)


def test_the_focus_stays_where_the_user_put_it(edit, workspace):
    editor = edit(workspace)
    page = editor.page

    editor.drag("Aspirin", 0)
    type_in(editor, "MeSH", "D1")
    editor.press("Tab")
    page.keyboard.type("drugs")
    editor.press("Backspace")
    type_in(editor, "MeSH", "2")
    type_in(editor, "Comment", "!")
    page.locator("#jump-to").click()
    editor.saved()
    page.keyboard.type("d3")
    sees(page.locator("#jump-to")).to_have_value("d3")

    page.get_by_role("tab", name="Search").click()
    type_in(editor, "Comment", "!")
    type_in(editor, "Annotated text or a field's value", "drug")
    sees(page.locator("#sought")).to_have_value("drug")

    page.locator("#type").focus()
    editor.press("ArrowDown")
    editor.saved()
    sees(page.locator("#type")).to_be_focused()
    assert stored(workspace) == [("Aspirin", "Disease", "D12", "drug!!")]
    assert not workspace.get_done_positions()


def test_renaming_a_class_or_field_loses_nothing(edit, project, workspace):
    annotate(workspace, 0, "asthma", "Disease", MeSH="D2")
    editor = edit(workspace)
    editor.page.context.set_offline(True)
    editor.drag("Aspirin", 0)
    type_in(editor, "MeSH", "D1\n")
    sees(editor.state).to_have_text("2 changes not saved")

    project.classes.filter(name="Chemical").update(name="Drug")
    project.classes.filter(name="Disease").update(name="Chemical")
    project.extra_fields.filter(name="MeSH").update(name="Concept")
    project.extra_fields.create(name="Source")
    annotate(workspace, 0, "rare", "Drug", Concept="D3", Source="a book")
    editor.page.context.set_offline(False)
    editor.saved()
    for text, section in (("asthma", 0), ("rare", 1)):
        editor.click(text, section)
        type_in(editor, "Comment", "seen\n")
    editor.saved()

    assert stored(workspace) == [
        ("Aspirin", "Drug", "D1"),
        ("asthma", "Chemical", "D2", "seen"),
        ("rare", "Drug", "D3", "seen", "a book"),
    ]
    sees(editor.page.locator("#annotations .class-tag")).to_have_text(["Drug", "Chemical", "Drug"])
    sees(editor.page.locator("#classes span")).to_have_text(["Drug", "Chemical"])
    sees(editor.page.get_by_label("Concept")).to_have_value("D3")


def test_changes_that_the_first_release_left_in_the_browser_are_saved(edit, workspace):
    annotate(workspace, 0, "asthma", "Disease")
    [old] = Api(workspace).document()["annotations"]
    change = {"number": 1, "label": "change it", "remove": [old], "add": [old | {"fields": {"MeSH": "D2"}}]}
    editor = edit(workspace)
    editor.page.evaluate(
        """parcel => {
            const {owner} = JSON.parse(document.getElementById("editor-settings").text);
            localStorage.setItem(`curation:${owner}:${parcel.name}`, JSON.stringify(parcel));
        }""",
        {"name": "change:1:tab", "change": change, "seen": [old]},
    )

    editor.reload()
    editor.saved()

    assert stored(workspace) == [("asthma", "Disease", "D2")]


def test_every_refused_change_is_listed_until_it_is_dismissed(edit, project, workspace):
    editor = edit(workspace)
    editor.page.context.set_offline(True)
    for text in ("spirin", "rare", "topped"):
        editor.drag(text)
    editor.button("Disease")
    editor.drag("asthma")
    project.classes.get(name="Disease").delete()
    editor.page.context.set_offline(False)

    sees(editor.refusals).to_contain_text(["spirin", "topped", "no longer has that class"])
    editor.button("Chemical")
    editor.drag("induced")
    editor.reload()
    sees(editor.state).to_have_text("3 changes not saved")
    editor.refusals.first.get_by_role("button", name="Use whole words").click()
    sees(editor.refusals).to_contain_text(["topped", "asthma"])
    sees(editor.state).to_have_text("2 changes not saved")
    editor.button("Dismiss")
    editor.saved()
    assert rows_of(workspace, "text") == ["Aspirin", "induced", "rare"]


def test_an_identifier_is_carried_over_only_for_the_same_term(edit, workspace):
    editor = edit(workspace)

    editor.drag("Aspirin", 0)
    type_in(editor, "MeSH", "D1")
    type_in(editor, "Comment", "only here\n")
    editor.drag("rare")
    editor.drag("ASPIRIN")
    editor.drag("Aspirin")
    editor.press("Shift+ArrowRight", "Escape")  # It is another term now.
    type_in(editor, "MeSH", "D9\n")  # With nothing picked, this is for the next annotation alone.
    editor.drag("asthma")
    editor.press("n")
    editor.is_at("d2")
    editor.drag("Tamoxifen")
    editor.drag("aspirin")
    editor.saved()

    assert [(text, *fields) for text, _, *fields in stored(workspace)] == [
        ("Aspirin", "D1", "only here"),
        ("Aspirin-",),
        ("asthma", "D9"),
        ("rare",),
        ("ASPIRIN", "D1"),
        ("Tamoxifen",),
        ("aspirin", "D1"),
    ]


def test_adjudication_stops_at_every_dispute_and_counts_the_open_ones(edit, project):
    ann, bob = open_round(project, suggests=False)
    for each, identifier in ((ann, "D1"), (bob, "D2")):
        annotate(each, 0, "Aspirin", MeSH="agreed")
        annotate(each, 0, "asthma", "Disease", MeSH=identifier)
        annotate(each, 2, "Lithium", MeSH=identifier)
        mark_done(each, 0, 1, 2)
    annotate(ann, 0, "rare")
    close(ann)
    adjudicated = control.adjudicate(ann.round, by(), "any").workspaces.get()
    run_waiting_jobs()
    editor = edit(adjudicated, BOSS)
    page, picked = editor.page, editor.page.locator("#picked-text")

    for text in ("asthma", "rare", "asthma"):
        editor.button("Next proposal")
        sees(picked).to_have_text(text)
    page.locator("#variants li", has_text="D2").get_by_role("button").click()
    editor.press("s", "d")
    editor.saved()
    editor.press("s")
    editor.button("Look in later documents")
    editor.is_at("d3")
    sees(picked).to_have_text("Lithium")
    editor.press("d")  # It still has no identifier.
    editor.saved()

    assert "1 open dispute in 1 document" in close(adjudicated).warnings[0]
    page.goto(reverse("curation-publish", args=[adjudicated.pk]))
    sees(page.locator("main")).to_contain_text("1 open dispute in 1 document")

    corrected = control.adjudicate(adjudicated.round, by(), "majority").workspaces.get()
    run_waiting_jobs()
    editor = edit(corrected, BOSS)
    editor.press("s")
    editor.button("Look in later documents")
    editor.page.locator("#variants li", has_text="D1").get_by_role("button").click()
    editor.saved()
    assert close(corrected).warnings == []
    assert [row[2:] for row in stored(corrected)] == [("agreed",), ("D2",), (), ("D1",)]


def test_a_project_has_only_the_documents_of_its_silver_corpus(visit, edit):
    challenge = make_challenge()
    challenge.organizers.add(user(BOSS))
    documents = [Document(f"d{number}", title_and_abstract(*pair)) for number, pair in enumerate(TEXTS, 1)]
    for document in documents:
        document.mentions.append(Mention(0, [(0, len(document.sections[0].text))], document.sections[0].text, "Title"))
    dataset = publish_gold(challenge.tasks.first(), "open", Collection(documents), "abstracts", by(), split="training")
    merged = store_annotations(dataset.corpus, documents, "silver")
    merged.markups.filter(document__source_id="d2").delete()  # No server answered it.
    about = {"dataset": dataset, "corpus": dataset.corpus, "size": 3, "batch": 1, "types": []}
    silver = Silver.objects.create(state="done", annotation_set=merged, **about)
    project = setup.create_project({"name": "Silver"}, user(BOSS))
    project.annotators.create(email=BOSS)

    page = visit(BOSS, reverse("curation-corpus", args=[project.pk]))
    page.locator("[name=source]").select_option(f"silver:{silver.pk}")
    with page.expect_navigation():
        page.locator("form:has([name=source]) button").click()
    run_waiting_jobs()
    project.refresh_from_db()
    control.start_round(project, by(), start="corpus")
    run_waiting_jobs()
    editor = edit(Workspace.objects.get(), BOSS, document=2)

    editor.is_at("d3")
    editor.shows("Lithium")
    sees(editor.page.locator("#progress-words")).to_have_text("0 of 2 documents done")


def test_a_triple_click_annotates_nothing(edit, workspace):
    editor = edit(workspace)
    mouse, ((x, y), _) = editor.page.mouse, editor.edges("rare")
    editor.page.clock.install()
    editor.page.clock.pause_at("2100-01-01")

    mouse.click(x + 10, y, click_count=3)
    editor.page.clock.resume()
    editor.saved()
    editor.shows()
    assert not workspace.document_states.exists()  # It does not count as work on the document either.

    mouse.dblclick(x + 10, y)
    editor.saved()
    assert rows_of(workspace, "text") == ["rare"]

    mouse.down(click_count=3)  # The third click may be slower than the saving.
    mouse.up(click_count=3)
    editor.shows()
    editor.saved()
    assert rows_of(workspace, "text") == []
