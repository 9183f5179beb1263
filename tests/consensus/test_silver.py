"""Tests of making, comparing, exporting and deleting silver corpora."""

import io
import zipfile

import pytest
import time_machine
from django.utils import timezone
from lxml import html

from challenges.models import User
from common.long_jobs import LEASE
from consensus import downloads
from consensus.models import Silver, Voter
from consensus.silver import control, merge_job
from consensus.silver.control import RUNNER, advance_silver_corpora
from curation.models import Project
from documents.models import AnnotationSet, Dataset, Markup
from scheduler.models import Request
from servers import registry
from tests.consensus.scenario import documents
from tests.support.people import client_of
from tests.support.rows import make_request
from textmining.files.format import list_corpus_formats
from textmining.files.loader import load
from textmining.files.sources import Upload
from textmining.reference.taggers import read_dictionary


def advance():
    Voter.objects.update(due_at=timezone.now())
    advance_silver_corpora()


def run_one_batch(scenario, **faults):
    advance()
    scenario.answer(**faults)
    advance()


def start(scenario, **body):
    response = scenario.post("silver", **{"corpus": "trial/open", "batch": 2} | body)
    assert response.status_code == 201, response.text
    return f"silver/{response.json()['id']}"


def finish(scenario, **faults):
    for _ in range(20):
        run_one_batch(scenario, **faults)
        if ended := RUNNER.run_waiting():
            return ended[0]
    raise AssertionError("It never ended.")


def get_f1_by_name(comparison):
    return {row["name"]: round(row["scores"]["f1"], 2) for row in comparison["rows"]}


def test_a_silver_corpus_its_comparison_and_its_exports(scenario, tmp_path, monkeypatch):
    route = start(scenario)
    assert "Stop and merge" in scenario.client.get(f"/{route}/").text

    silver = finish(scenario)

    assert (silver.annotation_set.kind, silver.annotation_set.ready) == ("silver", True)
    assert scenario.get(route).json()["summary"] == {"documents": 4, "mentions": {"CHEMICAL": 4, "DISEASE": 4}}
    comparison = scenario.get(f"{route}/comparison").json()
    assert get_f1_by_name(comparison) == {
        "one": 0.8,
        "two": 0.8,
        "three": 0.67,
        "Votes": 1,
        "Weighted votes": 1,
        "Union": 0.67,
    }
    assert (comparison["chosen_on"], comparison["held_out_on"]) == (2, 2)
    best = [scenario.get(f"{route}/comparison", budget=each).json()["recommended"] for each in (0.05, 0.15, 1)]
    assert [each and (each["servers"], each["seconds"], round(each["held_out"]["f1"], 2)) for each in best] == [
        None,
        (["one"], pytest.approx(0.1), 0.8),
        (["one", "two"], pytest.approx(0.2), 1),
    ]
    assert "ask <strong>one</strong>" in scenario.client.get(f"/{route}/?budget=0.15").text

    for format in list_corpus_formats():
        response = scenario.get(f"{route}/download", to=format)
        assert zipfile.ZipFile(io.BytesIO(response.content)).read("NOTICE").startswith(b"Machine-made")
        assert "machine-made" in response["Content-Disposition"]
        read = load(Upload("silver.zip", response.content)).documents
        assert [len(each.mentions) for each in read] == [0 if format == "text" else 2] * 4
    (lexicon := tmp_path / "lexicon.tsv").write_bytes(scenario.get(f"{route}/download", to="lexicon").content)
    assert lexicon.read_text().startswith("# Machine-made")
    assert read_dictionary(lexicon) == ([("Aspirin", "CHEMICAL", "MESH:D001241"), ("asthma", "DISEASE", "")], [])
    pairs = [
        scenario.get(f"{route}/download", to="cooccurrences", pair=each) for each in ("disease,chemical", "GENE,GENE")
    ]
    assert [each.text.splitlines()[2:] for each in pairs] == [
        ["CHEMICAL\tDISEASE\tAspirin\tMESH:D001241\tasthma\t\t4\t4\t4\t0.0"],
        [],
    ]
    monkeypatch.setattr(downloads, "MAX_PAIRS", 3)
    assert "over 3 pairs" in scenario.get(f"{route}/download", to="cooccurrences").text


def test_the_recommended_set_and_method_carry_over_to_a_text_and_to_the_next(scenario):
    route = start(scenario, types=["DISEASE"], boundaries="exact")
    finish(scenario)
    ticked = {"servers": [str(scenario.ids[0])], "types": ["DISEASE"]}

    def follow(page, link):
        [address] = html.fromstring(page.text).xpath(f"//a[.='{link}']/@href")
        [form] = html.fromstring(scenario.client.get(address).text).xpath("//form[.//textarea]")
        assert {name: form.xpath(f".//input[@name='{name}'][@checked]/@value") for name in ticked} == ticked
        return scenario.client.post(form.action, {"source": "text", "text": "Asthma"} | ticked, follow=True)

    first = follow(scenario.client.get(f"/{route}/?budget=0.15"), "Annotate a text this way")

    assert follow(first, "Annotate another").context["result"].rule.boundaries == "exact"


def test_weights_come_only_from_open_gold_on_other_documents(scenario):
    route = start(scenario)
    finish(scenario)
    pasted, named = (
        scenario.post("annotate", **body).json()["id"] for body in ({"text": "a"}, {"corpus": "trial/open"})
    )
    scenario.answer()

    def weights(id):
        return scenario.get(f"annotate/{id}").json()["weights"]["one"]

    assert weights(pasted) == {"CHEMICAL": 0.5, "DISEASE": 5 / 6}
    assert weights(named) == {"CHEMICAL": None, "DISEASE": None}
    pages = [scenario.client.get(f"/annotate/{id}/?method=weighted").text for id in (pasted, named)]
    assert ["All votes weigh the same" in each for each in pages] == [False, True]
    scenario.add_dataset("betrayed", documents([4]), blinded=True)
    assert weights(pasted) == {"CHEMICAL": None, "DISEASE": None}
    assert scenario.get(f"{route}/comparison").status_code == 404 and "F1" not in scenario.client.get(f"/{route}/").text
    Dataset.objects.update(blinded=True)
    assert scenario.get(f"{route}/download").status_code == scenario.get(f"annotate/{named}").status_code == 404


def test_a_server_gets_one_request_at_a_time_and_none_while_it_is_measured(scenario):
    make_request(scenario.entries["one"], None, 0, state="planned", planned_at=timezone.now())
    route, _ = start(scenario), start(scenario)

    advance()
    advance()

    asked = Request.objects.filter(purpose="annotate").values_list("version__server__name", flat=True)
    assert sorted(asked) == ["three", "two"]
    assert "Being measured in a challenge" in scenario.client.get(f"/{route}/").text
    assert "under way" in scenario.post("silver", corpus="trial/open").text


def test_our_fault_costs_a_server_nothing_and_its_own_costs_the_deadline(scenario):
    route = start(scenario)
    run_one_batch(scenario, excluded=["one"], failing=["two"])

    finish(scenario)

    rows = {row["name"]: row for row in scenario.get(f"{route}/comparison").json()["rows"]}
    assert (rows["one"]["seconds"], rows["two"]["seconds"]) == pytest.approx((0.1, 15.2))
    assert rows["one"]["scores"]["recall"] == rows["two"]["scores"]["recall"] == 1


def test_a_dead_server_is_given_up_and_a_withdrawn_one_left_out(scenario):
    route = start(scenario, batch=1)
    run_one_batch(scenario, failing=["three"])
    registry.update_server(scenario.entries["two"].server, {"annotates_for_users": False})

    silver = finish(scenario, failing=["three"])

    assert dict(silver.voters.values_list("name", "state")) == {
        "one": "finished",
        "two": "withdrawn",
        "three": "gave_up",
    }
    assert Request.objects.filter(version__server__name="two").count() == 1 and silver.provenance["sources"] == "one"
    assert (
        get_f1_by_name(scenario.get(f"{route}/comparison").json()).items()
        >= {"one": 0.8, "three": 0, "Votes": 0.8}.items()
    )


def test_stopping_merges_and_compares_what_has_come(scenario):
    registry.halt(scenario.entries["three"])
    route = start(scenario)
    advance()
    scenario.answer()

    scenario.client.post(f"/{route}/stop/")

    silver, comparison = finish(scenario), scenario.get(f"{route}/comparison").json()
    assert silver.summary["documents"] == comparison["documents"] == 2
    assert [row["name"] for row in comparison["rows"] if not row["is_consensus"]] == ["one", "two"]
    assert dict(silver.voters.values_list("name", "answered")) == {"one": 2, "two": 2, "three": 0}


def test_a_bioc_server_votes_only_with_offsets(scenario):
    for name in ("one", "three"):
        registry.update_server(scenario.entries[name].server, {"protocol": "bioc"})
    registry.update_server(scenario.entries["three"].server, {"types": ["CHEMICAL"]})
    route = start(scenario, size=2)

    silver = finish(scenario, without_offsets=["CHEMICAL"])

    assert silver.provenance["sources"] == "one|two" and "Gave no offsets" in scenario.client.get(f"/{route}/").text
    mentions = silver.annotation_set.markups.first().mentions
    assert [(each["text"], each["attributes"]["votes"]) for each in mentions] == [("Aspirin", "1/1"), ("asthma", "2/2")]


def test_a_server_that_changes_on_the_way_is_not_credited_to_its_old_version(scenario):
    start(scenario)
    run_one_batch(scenario)
    registry.update_server(scenario.entries["one"].server, {"version": "2"})
    registry.update_server(scenario.entries["two"].server, {"types": ["CHEMICAL"]})

    voters = {each.name: each for each in finish(scenario).voters.all()}

    assert {name: (each.answered, bool(each.counts)) for name, each in voters.items()} == {
        "one": (4, False),
        "two": (2, True),
        "three": (4, True),
    }


def test_a_merge_that_is_killed_is_made_again_and_leaves_nothing_behind(scenario, monkeypatch):
    def killed(rows, *_):
        yield rows[:1]
        raise SystemExit

    start(scenario, size=2)
    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(merge_job, "iterate_in_chunks", killed)
        finish(scenario)

    with time_machine.travel(timezone.now() + 2 * LEASE):
        [silver] = RUNNER.run_waiting()

    assert (silver.state, silver.attempts, silver.annotation_set.markups.count()) == ("done", 2, 2)
    assert AnnotationSet.objects.get(kind="silver") == silver.annotation_set and Request.objects.count() == 3


def test_deleting_removes_everything_but_what_a_curation_project_holds(scenario):
    routes, gold = [], Markup.objects.count()
    for _ in range(2):
        routes.append(start(scenario, size=2))
        held = finish(scenario).annotation_set
    Project.objects.create(name="Made of it", came_with=held)
    routes.append(start(scenario))
    run_one_batch(scenario)
    scenario.challenge.organizers.add(organizer := User.objects.create_user("organizer@example.org"))

    assert scenario.client.delete(f"/api/v1/{routes[0]}/").status_code == 204
    scenario.client.post(f"/{routes[1]}/delete/")
    client_of(organizer).post(f"/{routes[2]}/delete/")

    advance()
    control.remove_discarded()
    assert [scenario.get(each).status_code for each in routes] == [404] * 3 and Request.objects.count() == 9
    assert [each.actor for each in scenario.challenge.audit_events.filter(action="deleted")] == [organizer.email]
    with time_machine.travel(timezone.now() + control.REMOVED_AFTER):
        for _ in range(7):
            control.remove_discarded()
    assert not (Silver.objects.exists() or Request.objects.exists())
    assert AnnotationSet.objects.get(kind="silver") == held and Markup.objects.count() == gold + 2


def test_documents_that_are_blinded_meanwhile_are_not_sent(scenario):
    start(scenario)
    run_one_batch(scenario)
    scenario.add_dataset("test", documents([3]), "pubmed", blinded=True)

    run_one_batch(scenario)

    assert Silver.objects.get().state == "failed" and Request.objects.count() == 3
