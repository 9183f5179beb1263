"""In a browser, two annotators make a gold, and a run is scored against it."""

import pytest
from django.urls import reverse

from documents.gold import load_gold_documents
from documents.models import Dataset
from evaluation.runs import periodic_job
from tests.curation.editor.browsing import Editor, sees
from tests.curation.factories import TEXTS, make_project, open_round, run_waiting_jobs, user
from tests.support.rows import make_challenge, make_entry

pytestmark = pytest.mark.xdist_group("editor")
TITLE, ABSTRACT = "𝛽-blockers and asthma", "Propranolol  worsens asthma, unlike aspirin."
# Right: 𝛽-blockers and the first asthma. Wrong: the losing annotator's class. Missed: the other two.
RUN = f"""d1|t|{TITLE}
d1|a|{ABSTRACT}
d1\t0\t10\t𝛽-blockers\tChemical
d1\t15\t21\tasthma\tDisease
d1\t22\t33\tPropranolol\tDisease
"""


def follow(page, name):
    with page.expect_navigation():
        page.locator("main").get_by_role("link", name=name, exact=True).first.click()


def start(page, button):
    """Press a button that queues a job, and do the worker's part."""
    with page.expect_navigation():
        page.get_by_role("button", name=button).click()
    run_waiting_jobs()


def close(page):
    start(page, "Close the round")
    page.reload()


def annotate(page, propranolol):
    editor = Editor(page)
    editor.drag("𝛽-blockers", 0)
    editor.drag("Propranolol")
    editor.press(propranolol)
    editor.button("Disease")
    editor.drag("asthma", 0)
    editor.press("d")
    editor.reload()  # without waiting for the saves
    editor.saved()
    editor.shows("𝛽-blockers", "asthma", "Propranolol", "asthma")
    sees(page.locator("#annotations .suggested")).to_have_count(1)
    sees(page.locator("#done")).to_have_attribute("aria-pressed", "true")
    return editor


def test_two_annotators_disagree_are_adjudicated_and_their_gold_scores_a_run(visit):
    project, challenge = make_project([(TITLE, ABSTRACT), TEXTS[1]]), make_challenge()
    challenge.organizers.add(user("boss@example.org"))
    challenge.tasks.update(published=True)
    make_entry(challenge).server.team.members.add(user("team@example.org"))
    editors = [reverse("curation-editor", args=[each.pk]) for each in open_round(project)]
    first_round = reverse("curation-round", args=[project.pk, 1])

    annotate(visit("ann@example.org", editors[0]), propranolol="1").page.close()
    bob = annotate(visit("bob@example.org", editors[1]), propranolol="2")
    bob.drag("aspirin")
    bob.saved()
    bob.page.close()
    close(boss := visit("boss@example.org", first_round))

    start(boss, "Start the adjudication")
    boss.goto(reverse("curation-agreement", args=[project.pk, 1]))
    sees(boss.locator("tr.total")).to_contain_text("66.7 %")  # 3 in common, of 4 and 5
    follow(boss, "Disagreements")
    follow(boss, "Adjudicate")
    judge = Editor(boss)
    sees(boss.locator("#annotations .proposed bdi")).to_have_text(["Propranolol", "Propranolol", "aspirin"])
    boss.locator("#annotations .proposed", has_text="Chemical").click()
    sees(boss.locator("#variants")).to_have_text("By ann@example.org")
    judge.button("Take")
    judge.saved()
    follow(boss, "Round 2 (adjudication)")
    close(boss)

    follow(boss, "Publish as gold")
    for name, share in {"training": "100", "development": "0", "test": "0"}.items():
        boss.locator(f"#split [name={name}]").fill(share)
    boss.get_by_label("Only the documents marked done").uncheck()
    start(boss, "Publish the datasets")
    boss.close()
    gold = next(each for each in load_gold_documents(Dataset.objects.get(slug="drugs-training")) if each.id == "d1")
    assert [(each.section, *each.spans, each.type.lower()) for each in gold.mentions] == [
        (0, (0, 10), "chemical"),
        (0, (15, 21), "disease"),
        (1, (0, 11), "chemical"),
        (1, (21, 27), "disease"),
    ]

    team = visit("team@example.org", reverse("upload-run", args=[challenge.slug, "drugs-training"]))
    team.locator("[type=file]").set_input_files({"name": "run.txt", "mimeType": "text/plain", "buffer": RUN.encode()})
    with team.expect_navigation():
        team.get_by_role("button", name="Score", exact=True).click()
    periodic_job.run_pending()
    sees(team.locator("#tp td, #fp td, #fn td")).to_have_text(["2", "1", "2"])
