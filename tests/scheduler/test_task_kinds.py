"""Sends given mentions to servers over real sockets, and scores their relations, identifiers and labels."""

import json

import pytest
from django.utils import timezone

from challenges.audit import FILE_ACTOR
from documents.gold import publish_gold
from evaluation.live.parts import ScoringPlan
from evaluation.live.score_store import compute_current_quality
from scheduler.queues.rules import find_incompatibility
from tests.support.direct_servers import Canned
from tests.support.dispatching import dispatch
from tests.support.people import make_people
from tests.support.rows import make_entry, make_occurrence
from textmining.model import Collection, Document, Label, Mention, Relation, title_and_abstract

MENTIONS = [
    Mention(0, [(0, 7)], "Aspirin", "CHEMICAL", ["D001241"], id="T1"),
    Mention(1, [(6, 12)], "asthma", "DISEASE", ["D001249"], id="T2"),
]
RELATIONS = [Relation("TREATS", [("Arg1", "T1"), ("Arg2", "T2")])]
GOLD = Document("11", title_and_abstract("Aspirin", "Helps asthma."), MENTIONS, RELATIONS, labels=[Label("Therapy")])
BIOC = "<collection><document><id>11</id>{}</document></collection>"
DENOTATIONS = [
    {"id": "T1", "span": {"begin": 0, "end": 7}, "obj": "CHEMICAL"},
    {"id": "T2", "span": {"begin": 14, "end": 20}, "obj": "DISEASE"},
]
# Each reply has one right answer and one wrong one.
REPLIES = {
    ("relations", "pubannotation"): json.dumps(
        {
            "denotations": DENOTATIONS,
            "relations": [{"subj": "T1", "pred": name, "obj": "T2"} for name in ("TREATS", "CAUSES")],
        }
    ),
    ("relations", "bioc"): BIOC.format(
        "".join(
            f'<relation><infon key="type">{name}</infon><node refid="T1" role="Arg1"/><node refid="T2" role="Arg2"/>'
            "</relation>"
            for name in ("TREATS", "CAUSES")
        )
    ),
    ("linking", "pubannotation"): json.dumps(
        {
            "denotations": DENOTATIONS,
            "attributes": [{"subj": id, "pred": "identifier", "obj": "D001249"} for id in ("T1", "T2")],
        }
    ),
    ("linking", "bioc"): BIOC.format(
        "".join(
            f'<annotation><infon key="type">{type}</infon><infon key="identifier">D001249</infon>'
            f'<location offset="{offset}" length="{len(words)}"/><text>{words}</text></annotation>'
            for type, offset, words in (("CHEMICAL", 0, "Aspirin"), ("DISEASE", 14, "asthma"))
        )
    ),
    ("labels", "bioc"): BIOC.format(
        "".join(
            f'<relation><infon key="layer">label</infon><infon key="type">{name}</infon></relation>'
            for name in ("Therapy", "Diagnosis")
        )
    ),
}


@pytest.mark.parametrize(("kind", "protocol"), REPLIES)
def test_a_window_gives_mentions_and_scores_the_answer(transactional_db, kind, protocol):
    cast = make_people()
    task = cast.challenge.tasks.create(slug="new", kind=kind, given=["mentions"], measure="type_macro_f1")
    dataset = publish_gold(task, "set", Collection([GOLD]), "abstracts", FILE_ACTOR)
    occurrence = make_occurrence(cast.challenge)
    occurrence.window.datasets.add(dataset)
    with Canned((200, {}, REPLIES[kind, protocol].encode())) as server:
        entry = make_entry(cast.challenge, "new", url=server.url, protocol=protocol, types=["CHEMICAL", "DISEASE"])
        content = {"provider": "abstracts", "documents": ["11"], "size": 20, "allowance": 60}
        version = entry.server.current_version()
        entry.requests.create(version=version, occurrence=occurrence, planned_at=timezone.now(), **content)
        dispatch()

    [sent] = [each.text for each in server.visits]
    if protocol == "pubannotation":
        assert json.loads(sent)["denotations"] == DENOTATIONS
    else:
        assert '<location offset="14" length="6"/><text>asthma</text>' in sent
    assert ("D001249" in sent) == (kind != "linking") and "TREATS" not in sent and "Therapy" not in sent
    [quality] = compute_current_quality([entry], ScoringPlan(cast.challenge.pk), None, None, None)[entry.pk]
    assert [quality["micro"][name] for name in ("tp", "fp", "fn")] == [1, 1, int(kind == "linking")]
    assert "cannot hold" in find_incompatibility(cast.entry.server.current_version(), dataset)
