"""Tests of starting projects from challenges' data, publishing gold, and who may see either."""

import pytest
from django.core.exceptions import ValidationError
from django.urls import reverse

from challenges.models import User
from consensus.models import Silver
from curation import access
from curation.models import Origin
from curation.output import exports, gold
from curation.projects import corpus, setup, sources
from curation.rounds import control
from documents.corpus_import import store_annotations
from documents.gold import publish_gold
from documents.models import Dataset
from evaluation.runs import periodic_job
from evaluation.runs.models import Run
from evaluation.runs.submissions import save_run
from tests.curation.factories import (
    TEXTS,
    annotate,
    by,
    close,
    list_annotations,
    make_project,
    mark_done,
    open_round,
    run_waiting_jobs,
    user,
)
from textmining.files.corpus import load_annotated
from textmining.files.sources import Upload
from textmining.model import Collection, Document, Mention, title_and_abstract

ORGANIZER, MEMBER = "organizer@example.org", "member@example.org"


def texts_with(*mentions):
    documents = [Document(f"d{number}", title_and_abstract(*pair)) for number, pair in enumerate(TEXTS, 1)]
    documents[0].mentions = list(mentions)
    return Collection(documents)


@pytest.fixture
def blinded(people):
    task = people.challenge.tasks.get()
    task.published = True
    task.save()
    gold = texts_with(Mention(0, [(0, 7)], "Aspirin", "CHEMICAL"))
    return publish_gold(task, "secret", gold, "patents", by(ORGANIZER))


def test_a_round_starts_from_a_run_on_another_providers_copy_of_the_texts(blinded):
    predicted = texts_with(
        Mention(0, [(0, 7)], "Aspirin", "CHEMICAL", ["D001241"]),
        Mention(0, [(12, 18)], "asthma", "SYMPTOM"),
        Mention(1, [(0, 3)], "Asp", "CHEMICAL"),
        Mention(1, [(0, 7), (16, 22)], "Aspirin asthma", "CHEMICAL"),
    )
    save_run(run := Run(dataset=blinded, source="imported", name="tagger"), predicted)
    periodic_job.run_pending()
    project = make_project(manager=ORGANIZER)

    round = control.start_round(project, by(ORGANIZER), start=f"run:{run.pk}")
    job = run_waiting_jobs()

    for workspace in round.workspaces.all():
        assert list_annotations(workspace) == [
            (0, "Aspirin", "Chemical", "automatic"),
            (0, "asthma", "SYMPTOM", "automatic"),
        ]
    assert exports.build_collection(workspace).documents[0].mentions[0].identifiers == ["D001241"]
    assert [each.split(",")[0] for each in job.warnings] == ["Left out 1", "Left out 1"]
    assert job.summary == "Round 1 starts with 2 annotations for each annotator."
    with pytest.raises(ValidationError, match="competes on secret"):
        setup.add_annotator(project, MEMBER, by(ORGANIZER))


def test_a_public_copy_of_a_blinded_gold_closes_a_project_as_that_gold_would(blinded):
    gold = texts_with(Mention(0, [(0, 7)], "Aspirin", "CHEMICAL"))
    copy = publish_gold(blinded.task, "copy", gold, "abstracts", by(ORGANIZER), split="training")
    project = make_project(manager=ORGANIZER)
    setup.add_annotator(project, MEMBER, by(ORGANIZER))

    control.start_round(project, by(ORGANIZER), start=f"gold:{copy.pk}")

    assert setup.find_locked_out(project) == [MEMBER]


def test_a_silver_corpus_makes_a_project_that_competitors_cannot_open_while_it_is_blinded(people, blinded):
    merged = texts_with(Mention(0, [(12, 18)], "asthma", "DISEASE", ["D1"], attributes={"origin": "machine-made"}))
    stored = store_annotations(blinded.corpus, merged.documents, "silver")
    about = {"dataset": blinded, "corpus": blinded.corpus, "size": 3, "batch": 1, "types": []}
    silver = Silver.objects.create(state="done", annotation_set=stored, **about)
    project = setup.create_project({"name": "Silver"}, user(ORGANIZER))
    project.annotators.create(email=MEMBER)
    User.objects.filter(email="rival@example.org").update(is_organizer=True)
    assert list(sources.list_corpus_sources(user("rival@example.org"))) == []

    corpus.add_corpus(project, by(ORGANIZER), source=f"silver:{silver.pk}")
    run_waiting_jobs()
    project.refresh_from_db()
    workspace = control.start_round(project, by(ORGANIZER), start="corpus").workspaces.get()
    run_waiting_jobs()

    assert (list_annotations(workspace), project.extra_fields.get().identifier) == (
        [(0, "asthma", "DISEASE", "automatic")],
        True,
    )
    queries = (access.projects_visible_to, access.workspaces_visible_to, access.workspaces_owned_by)
    assert [query(user(MEMBER)).count() for query in queries] == [0, 0, 0] and setup.find_locked_out(project) == [
        MEMBER
    ]
    Dataset.objects.update(blinded=False)
    assert [query(user(MEMBER)).count() for query in queries] == [1, 1, 1]


def test_annotators_see_each_other_only_between_rounds(db):
    project = make_project()
    ann, bob = open_round(project)
    annotate(ann, 0, "Aspirin")

    def seen(name):
        return list(access.workspaces_visible_to(user(f"{name}@example.org")))

    assert (seen("ann"), seen("boss"), seen("outsider")) == ([ann], [ann, bob], [])
    close(ann)
    assert seen("ann") == [ann, bob]
    again, _ = open_round(project)
    assert seen("ann") == [ann, again]
    setup.remove_annotator(ann.annotator)
    assert (seen("ann"), len(seen("boss"))) == ([], 4)


def test_publishing_says_that_a_sets_gold_is_withheld(people):
    project = make_project([("Aspirin", "In asthma."), ("Aspirin", "In asthma. ")], manager=ORGANIZER)
    first, _ = open_round(project)
    annotate(first, 0, "Aspirin")
    annotate(first, 1, "Aspirin")
    close(first)

    task = people.challenge.tasks.get()
    job = gold.publish_split(first, by(ORGANIZER), task=task, name="drugs", shares=[50, 0, 50], seed=3)
    run_waiting_jobs()

    assert "The gold of drugs-training is withheld" in str(type(job).objects.values().get(pk=job.pk))


def test_publishing_again_keeps_each_document_in_its_set(people):
    project = make_project([(f"Aspirin {number}", "In asthma.") for number in range(20)], manager=ORGANIZER)
    task = people.challenge.tasks.get()

    def publish(workspace, **options):
        options = {"task": task, "name": "drugs", "shares": [50, 25, 25], "seed": 3} | options
        gold.publish_split(workspace, by(ORGANIZER), **options)
        run_waiting_jobs()
        sets = Dataset.objects.filter(slug__startswith="drugs").order_by("slug")
        return {
            (each.split, each.blinded, each.gold_version): set(each.corpus.members.values_list("document", flat=True))
            for each in sets
        }

    first, idle = open_round(project)
    annotate(first, 0, "Aspirin")
    mark_done(first, *range(15))
    close(first)
    early, whole = publish(first, only_done=True), publish(first)

    assert [key[:2] for key in whole] == [("development", False), ("test", True), ("training", False)]
    assert [len(each) for each in whole.values()] == [5, 5, 10] and sum(map(len, early.values())) == 15
    assert all(before <= after for before, after in zip(early.values(), whole.values(), strict=True))
    assert publish(first) == whole  # versions included
    refusals = {
        "Keep these": {"seed": 4},
        "add up": {"shares": [50, 25, 20]},
        "no doc": {"name": "x", "shares": [98, 1, 1]},
    }
    for words, options in refusals.items():
        with pytest.raises(ValidationError, match=words):
            publish(first, **options)
    with pytest.raises(ValidationError, match="no annotation"):
        publish(idle)


def test_gold_without_its_disputed_documents_says_so(people):
    ann, bob = open_round(make_project(manager=ORGANIZER), suggests=False)
    annotate(ann, 1, "Tamoxifen")
    for each in (ann, bob):
        annotate(each, 0, "Aspirin")
        mark_done(each, 0, 1)
    close(ann)
    adjudicated = control.adjudicate(ann.round, by()).workspaces.get()
    run_waiting_jobs()
    close(adjudicated)

    split = {"task": people.challenge.tasks.get(), "name": "drugs", "shares": [100, 0, 0], "seed": 1}
    gold.publish_split(adjudicated, by(ORGANIZER), only_done=True, **split)

    [warning] = run_waiting_jobs().warnings
    assert warning.startswith("Left out 1 document that annotators finished")


def test_a_task_of_concepts_takes_only_gold_with_identifiers(people):
    ann, bob = open_round(make_project(manager=ORGANIZER), suggests=False)
    annotate(ann, 0, "Aspirin", MeSH="D001241")
    annotate(bob, 0, "Aspirin")
    close(ann)
    people.challenge.tasks.update(kind="concepts")
    split = {"task": people.challenge.tasks.get(), "name": "drugs", "shares": [100, 0, 0], "seed": 1}

    with pytest.raises(ValidationError, match="no database identifier"):
        gold.publish_split(bob, by(ORGANIZER), **split)
    gold.publish_split(ann, by(ORGANIZER), **split)

    assert "drugs-training, version 1" in run_waiting_jobs().summary


def test_each_export_keeps_what_its_name_says(db):
    project = make_project([("𝛼  Aspirin", "In\nasthma.")], nesting=True)
    project.extra_fields.create(name="Why so")
    ann, _ = open_round(project)
    annotate(ann, 0, "asthma", "Disease", origin=Origin.SEMI_AUTOMATIC, MeSH="MESH:D1|MESH:D2", **{"Why so": "=a b"})
    annotate(ann, 0, "Aspirin")
    kept = {}

    for format in exports.FORMATS:
        data = exports.export(ann, format).getvalue()
        if format in ("inline-xml", "inline-html", "csv", "text"):
            kept[format] = [word.encode() in data for word in ("MESH:D2", "semi-automatic", "=a b")]
            continue
        texts = Upload("texts.zip", exports.export(ann, "standoff").getvalue())
        [document] = load_annotated(
            Upload("export", data), texts=texts if format in ("drugprot", "medprocner") else None
        ).documents
        first, second = document.mentions
        assert [(x.section, x.spans, x.type) for x in (first, second)] == [
            (0, [(3, 10)], "Chemical"),
            (1, [(3, 9)], "Disease"),
        ]
        kept[format] = [
            "MESH:D2" in second.identifiers,
            *(x in second.attributes.values() for x in ("semi-automatic", "=a b")),
        ]

    partial = {name: [True, False, False] for name, words in exports.FORMATS.items() if "identifiers only" in words}
    partial |= {name: [False] * 3 for name, words in exports.FORMATS.items() if "classes only" in words}
    assert kept == {name: [name != "text"] * 3 for name in exports.FORMATS} | partial


@pytest.mark.parametrize("read", [1, len(TEXTS)])
def test_the_form_leaves_out_unread_documents_by_default(people, read):
    project = make_project(manager=ORGANIZER)
    workspace = open_round(project)[0]
    mark_done(workspace, *range(read))
    close(workspace)

    form = people.organizer.get(reverse("curation-publish", args=[workspace.pk])).context["split"]

    assert form["only_done"].value() == (read < len(TEXTS))
