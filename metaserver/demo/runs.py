"""Submits the demo's runs, for one task whose ranking is published and one whose scores are still hidden.

No system made them. Each is the gold with a seeded share of its annotations lost or changed.
"""

import random

from msgspec.structs import replace

from challenges.audit import page_actor
from challenges.invitations import get_or_create_team
from challenges.models import Challenge, Team, User
from documents.gold import load_gold_documents
from documents.models import Dataset
from evaluation.runs.models import Run
from evaluation.runs.periodic_job import run_pending
from evaluation.runs.submissions import save_run
from evaluation.runs.uploads import save_imported
from organizer import tasks
from textmining.model import Collection, Mention

# The share of the gold that each of a team's runs gets wrong.
OWN = {"baseline": 0.35, "tuned": 0.12}
OWN_SETS = ("chemicals-development", "diseases-test", "effects-development", "codes-development")
RIVALS = {"Demo team B": {"ensemble": 0.08}, "Demo team C": {"rules": 0.3}, "Demo team D": {"lookup": 0.6}}


def _add_errors(dataset: Dataset, share: float, seed: str) -> Collection:
    chance = random.Random(seed)

    def answer(mention: Mention) -> list[Mention]:
        if chance.random() >= share:
            return [replace(mention, attributes={})]
        if mention.identifiers:
            return [replace(mention, identifiers=["MESH:D004194"])]
        if not mention.spans or len(mention.text) < 4 or chance.random() < 0.5:
            return []
        start, end = mention.spans[0]
        return [replace(mention, spans=[(start, end - 1)], text=mention.text[:-1], attributes={})]

    documents = load_gold_documents(dataset)
    for document in documents:
        if not document.relations:
            document.mentions = [each for mention in document.mentions for each in answer(mention)]
        for relation in (each for each in document.relations if chance.random() < share):
            relation.type = "TREATS" if relation.type == "CAUSES" else "CAUSES"
    return Collection(documents)


def submit_runs(organizer: User, member: User, challenge: Challenge) -> None:
    sets = {each.slug: each for each in Dataset.objects.filter(task__challenge=challenge)}
    by, own = page_actor(organizer), member.teams.get()
    entered: dict[Team, dict[str, float]] = {own: OWN}
    entered |= {get_or_create_team(challenge, name)[0].team: runs for name, runs in RIVALS.items()}
    for team, runs in entered.items():
        for name, share in runs.items():
            for slug in ("chemicals-test", *(OWN_SETS if team == own else ())):
                dataset = sets[slug]
                run = Run(dataset=dataset, source=Run.Source.FILE, name=name, team=team, final=dataset.blinded)
                save_run(run, _add_errors(dataset, share, name))
    test = sets["chemicals-test"]
    earlier = Run(dataset=test, source=Run.Source.IMPORTED, name="winner", origin="An earlier demo")
    save_imported(earlier, _add_errors(test, 0.2, earlier.name), by)
    tasks.save_task(test.task, {"results_published": True}, by)
    run_pending()
