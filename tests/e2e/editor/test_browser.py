"""The editor in Chromium, with a real mouse and keyboard."""

import pytest
from django.contrib.sessions.models import Session
from django.http import HttpResponse

from curation.api.editor import EditorViewSet
from curation.models import Round
from curation.projects.corpus import MAX_CHARACTERS
from tests.curation.editor.browsing import Editor, rows_of, sees
from tests.curation.factories import annotate, make_project, open_round, user

pytestmark = pytest.mark.xdist_group("editor")
ANN = "ann@example.org"
CHANGES = "**/changes/"
ODD = "𝛼𝛽 😀 x  cafe\u0301   au  lait\r\nnext 𝛾-line <b>tag</b> end"
ARABIC = "يعالج الأسبرين الصداع و aspirin أيضا"


def test_offsets_are_exact_code_points(edit):
    workspace, _ = open_round(make_project([("😀 Title one", ODD), ("Arabic", ARABIC)], nesting=True), suggests=False)
    editor = edit(workspace)
    wanted = ["𝛼𝛽", "cafe\u0301", "cafe\u0301   au  lait", "lait\r\nnext 𝛾", "𝛾-line", "<b>tag</b>"]

    for text in wanted:  # nested, overlapping and across marks that are there already
        editor.drag(text)
    editor.drag_between(*reversed(editor.edges(" x  ")))  # backwards, and with spaces around it
    editor.drag("one", 0)
    editor.drag_between(editor.edges("Title", 0)[0], editor.edges("😀")[1])
    editor.is_told("crosses into another")
    editor.press("n")
    editor.is_at("d2")
    editor.drag("الأسبرين", right_to_left=True)
    editor.press("Shift+ArrowLeft")
    editor.drag("aspirin")
    editor.saved()

    spans = sorted((ODD.index(text), ODD.index(text) + len(text), text) for text in [*wanted, "x"])
    assert rows_of(workspace, "position", "section", "start", "end", "text") == [
        (0, 0, 8, 11, "one"),
        *((0, 1, *span) for span in spans),
        (1, 1, 6, 21, "الأسبرين الصداع"),
        (1, 1, 24, 31, "aspirin"),
    ]
    editor.press("p")
    editor.is_at("d1")
    editor.click("cafe")  # each mark is drawn where its text is
    sees(editor.page.locator("#picked-text")).to_have_text("cafe\u0301")
    editor.click("cafe")
    sees(editor.page.locator("#picked-origin")).to_have_text("Manual · 8–24 in its passage")


def test_editing_refusals_and_undo(edit):
    workspace, _ = open_round(make_project(), suggests=False)
    editor = edit(workspace, document=2)
    page = editor.page

    editor.drag("cancer")
    editor.press("2", "e")
    page.keyboard.type("D001943\n")
    knob = page.locator("#handle-start").bounding_box()
    y = knob["y"] + knob["height"] + 5
    editor.drag_between((knob["x"] + 5, y), (editor.edges("reast")[0][0], y))  # it snaps to the word
    editor.drag("cancer", 1, 1)
    editor.saved()
    mesh = {str(workspace.round.project.extra_fields.get().pk): "D001943"}
    both = [("breast cancer", "Disease", mesh), ("cancer", "Disease", {})]
    assert rows_of(workspace, "text", "entity_class__name", "fields") == both

    editor.drag("treats breast")
    editor.is_told("This project allows no nested or overlapping annotations.")
    editor.button("Replace what is there")
    editor.shows("treats breast", "cancer")
    editor.press("Control+z")
    editor.shows("breast cancer", "cancer")
    editor.button("Chemical")
    editor.drag("amoxi")
    editor.is_told("no annotation of part of a word")
    editor.button("Use whole words")
    editor.shows("Tamoxifen", "breast cancer", "cancer")

    # With the keyboard alone: delete, go on, select, annotate, resize.
    editor.press("j", "Delete", "Shift+D")
    editor.is_at("d3")
    editor.press("Control+Shift+ArrowRight", "Enter", "Escape", "ArrowRight", *["Shift+ArrowRight"] * 2, "2")
    editor.press("Shift+ArrowRight", "Alt+Shift+ArrowRight")
    editor.saved()
    assert rows_of(workspace, "text") == ["Tamoxifen", "cancer", "Lithium", "asthma"]
    sees(page.locator("#progress-words")).to_have_text("1 of 3 documents done")

    editor.press(*["Control+z"] * 7)
    editor.is_at("d2")
    editor.shows("breast cancer", "cancer")
    editor.saved()
    assert rows_of(workspace, "text", "entity_class__name", "fields") == both
    sees(page.locator("#progress-words")).to_have_text("0 of 3 documents done")
    editor.press("Control+Shift+Z")
    editor.shows("Tamoxifen", "breast cancer", "cancer")
    editor.press("?")
    sees(page.get_by_role("dialog", name="Keyboard shortcuts")).to_be_visible()


def test_suggestions_and_a_term_in_all_documents(edit):
    workspace, _ = open_round(make_project())
    editor = edit(workspace)
    page = editor.page

    editor.drag("Aspirin", 0)
    editor.shows("Aspirin", "Aspirin", "ASPIRIN")
    borders = "boxes => boxes.map(box => getComputedStyle(box).borderTopStyle)"
    assert page.locator("#marks .box").evaluate_all(borders) == ["none", "dashed", "dashed"]
    editor.press("s", "Delete", "s", "2")
    editor.saved()
    assert rows_of(workspace, "text", "origin") == [("Aspirin", "manual"), ("ASPIRIN", "semi-automatic")]
    editor.shows("Aspirin", "ASPIRIN")
    editor.press("Control+z", "Control+z")
    editor.shows("Aspirin", "Aspirin", "ASPIRIN")
    editor.press("a")
    editor.saved()
    editor.shows("Aspirin", "Aspirin", "ASPIRIN")
    assert rows_of(workspace, "origin") == ["manual", "automatic"]

    editor.press("s", "a", "s")
    editor.button("Look in later documents")
    editor.is_at("d2")
    sees(page.locator("#picked-origin")).to_contain_text("Suggested")
    editor.press("Control+z")
    editor.is_at("d1")
    editor.saved()

    other = edit(workspace, document=3)
    page.bring_to_front()
    page.keyboard.down("Alt")
    editor.drag("asthma")
    page.keyboard.up("Alt")
    editor.press("h")
    sees(page.locator("#lights .lit")).to_have_count(2)
    editor.press("Shift+A")
    page.get_by_label("New class").select_option("Disease")
    sees(page.locator("#operation-words")).to_have_text("Annotate “asthma” as Disease: 3 annotations in 2 documents.")
    assert workspace.annotations.count() == 2
    editor.button("Annotate them")
    other.shows("asthma")
    other.is_told("changed elsewhere")

    editor.press("/")
    page.keyboard.type("STHM\n")
    sees(page.locator("#found")).to_have_text("3 annotations found")
    page.locator("#results button").last.click()
    editor.is_at("d3")
    editor.press("Control+z")
    editor.is_told("Undone: 3 annotations in 2 documents.")
    assert rows_of(workspace, "text") == ["Aspirin", "Aspirin"]
    editor.press("g")
    page.keyboard.type("d2\n")
    editor.is_at("d2")

    editor.press("s", "f")
    sees(page.locator("#results .hint").first).to_have_text("No. 1 · d1 · suggested")
    editor.press("Shift+Delete")
    editor.button("Stop suggesting it")
    editor.is_told("2 unlabelled occurrences in 2 documents.")
    sees(page.locator("#found")).to_have_text("0 suggestions found")


def test_a_second_tab_overwrites_nothing(edit):
    workspace, _ = open_round(make_project(), suggests=False)
    annotate(workspace, 0, "asthma", "Disease")
    first, second = edit(workspace), edit(workspace)

    def meanwhile(mine, theirs):
        """The first tab hears nothing until it has made its own change."""
        first.page.route("**/api/**", lambda route: route.abort())
        theirs()
        second.saved()
        mine()
        sees(first.state).to_have_text("1 change not saved")
        first.page.unroute("**/api/**")
        first.page.evaluate("dispatchEvent(new Event('online'))")

    meanwhile(lambda: first.drag("rare"), lambda: second.drag("stopped"))
    first.saved()
    assert rows_of(workspace, "text") == ["asthma", "rare", "stopped"]
    second.shows("asthma", "rare", "stopped")

    meanwhile(
        lambda: (first.click("asthma", 0), first.press("Delete")),
        lambda: (second.click("asthma", 0), second.press("1")),
    )
    sees(first.obstacle).to_contain_text("was changed in another tab")
    first.button("Keep the other")
    first.saved()
    assert rows_of(workspace, "text", "entity_class__name")[0] == ("asthma", "Chemical")

    meanwhile(
        lambda: (first.click("rare"), first.press("2")),
        lambda: (second.click("rare"), second.press("Shift+ArrowRight")),
    )
    sees(first.obstacle).to_contain_text("rare.")
    assert rows_of(workspace, "text") == ["asthma", "rare.", "stopped"]
    first.button("Keep mine")
    first.saved()
    assert rows_of(workspace, "text", "entity_class__name")[1:] == [("rare", "Disease"), ("stopped", "Chemical")]


def test_nothing_is_lost_when_saving_fails(edit, monkeypatch):
    workspace, _ = open_round(make_project(), suggests=False)
    editor = edit(workspace)
    context = editor.page.context

    # The request arrives, and its reply does not.
    context.route(CHANGES, lambda route: (route.fetch(), route.abort()), times=1)
    editor.drag("asthma")
    editor.saved()
    assert rows_of(workspace, "text") == ["asthma"] and workspace.document_states.get().revision == 1

    # The server is down, and the page is left.
    with monkeypatch.context() as outage:
        outage.setattr(EditorViewSet, "change", lambda *_, **__: HttpResponse(status=503))
        editor.drag("rare")
        editor.press("2", "d")
        sees(editor.state).to_have_text("3 changes not saved")
        editor.press("e")
        editor.page.keyboard.type("half typed")
        editor.page.goto("about:blank")
    editor = edit(workspace, document=2)
    editor.saved()
    *_, (text, type, fields) = rows_of(workspace, "text", "entity_class__name", "fields")
    assert (text, type, list(fields.values())) == (
        "rare",
        "Disease",
        ["half typed"],
    ) and workspace.document_states.get().done

    ann = user(ANN)
    ann.set_password("a long enough phrase")
    ann.save()
    Session.objects.all().delete()
    editor.drag("Tamoxifen")
    sees(editor.obstacle).to_contain_text("Your login has expired.")
    with context.expect_page() as opened:
        editor.obstacle.get_by_role("link", name="Log in again").click()
    opened.value.locator("[name=username]").fill(ANN)
    opened.value.locator("[name=password]").fill("a long enough phrase")
    opened.value.keyboard.press("Enter")
    Editor(opened.value).saved()
    opened.value.close()
    editor.saved()
    assert rows_of(workspace, "text") == ["asthma", "rare", "Tamoxifen"]

    context.set_offline(True)
    editor.drag("aspirin")
    sees(editor.state).to_have_text("1 change not saved")
    workspace.round.workspaces.update(writable=False)
    Round.objects.update(state=Round.State.CLOSED)
    context.set_offline(False)
    sees(editor.obstacle).to_contain_text("These changes are not saved:")
    editor.button("Discard them")
    sees(editor.state).to_have_text("Read-only")
    editor.drag("cancer")
    editor.press("Enter")
    editor.is_told("This round is closed")
    editor.shows("Tamoxifen")


def test_a_stored_document_over_the_limit_shows_the_marks_near_the_visible_text(edit):
    sentence = "Aspirin " + "was given daily, " * 35
    text = sentence * 440 + "until lithium followed."
    assert len(text) > MAX_CHARACTERS
    workspace, _ = open_round(make_project([("Long", text)]))
    annotate(workspace, 0, "Aspirin")
    editor = edit(workspace)
    entries = editor.page.locator("#annotations bdi")

    sees(editor.page.locator("#nearby-only")).to_be_visible()
    assert 0 < entries.count() < 50
    editor.page.evaluate("scrollTo(0, document.body.scrollHeight)")
    sees(editor.page.locator(f'#marks [data-key^="1:{len(sentence) * 439}:"] .box')).to_be_in_viewport()
    sees(editor.page.locator('#marks [data-key^="1:0:"]')).to_have_count(0)
    editor.drag("lithium")
    editor.saved()
    assert rows_of(workspace, "text") == ["Aspirin", "lithium"]

    editor.press("j")  # past the last mark, to the first
    sees(editor.page.locator('#marks .picked[data-key^="1:0:"] .box')).to_be_in_viewport()
