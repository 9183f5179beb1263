"""Filling a new round's workspaces from what the round starts from. What the rules refuse is left out and counted."""

from collections import Counter
from collections.abc import Iterable, Iterator

import msgspec

from common.long_jobs import JobFailed, Lease
from curation import jobs
from curation.annotations.converter import Adopter
from curation.annotations.store import Change, annotation_at, fill
from curation.batches import batches, by_position
from curation.models import Annotation, Effort, ProjectDocument, ProjectJob, Round, Workspace
from curation.rounds.vote_warnings import Turnout
from curation.rounds.votes import ballots_in, efforts_in, electorate, vote
from documents.models import AnnotationSet, Document, Markup
from textmining.model import Mention
from textmining.providers import PROVIDERS

Batch = list[ProjectDocument]


def seed(job: ProjectJob, lease: Lease) -> None:
    assert job.round
    round, size = job.round, job.project.size
    workspaces = list(round.workspaces.filter(writable=False))
    seeder = _Seeder(round)

    def changes(index: int, workspace: Workspace) -> Iterator[Change]:
        reached = set(workspace.document_states.values_list("position", flat=True))  # by an earlier attempt
        for batch in batches(job.project):
            lease.progress("Copying annotations", index * size + batch[0].position, len(workspaces) * size)
            for change in seeder.changes(workspace, batch):
                seeder.kept += len(change.add)
                if change.position not in reached and (change.add or change.reject or change.done or change.effort):
                    yield change

    for index, workspace in enumerate(workspaces):
        fill(workspace, changes(index, workspace), lease)
    own_work = "round" in round.seed
    copies = 1 if own_work else max(1, len(workspaces))
    whose = "to adjudicate" if round.adjudicates_id else "for each annotator"
    whose = f"for {jobs.counted(len(workspaces), 'annotator')} in all" if own_work else whose
    summary = f"{round.name} starts with {jobs.counted(seeder.kept // copies, 'annotation')} {whose}."
    if not workspaces:
        summary = f"{round.name} was prepared already."
    with jobs.finishing(job, lease, summary, seeder.warnings(copies)):
        round.workspaces.filter(pk__in=[each.pk for each in workspaces]).update(writable=True)
        Round.objects.filter(pk=round.pk, state=Round.State.PREPARING).update(state=Round.State.OPEN)


class _Seeder:
    def __init__(self, round: Round) -> None:
        self._round, self._rules = round, round.project.rules
        self._adopter = Adopter(round.project, round.seed.get("add_classes", False))
        self._left_out: Counter[str] = Counter()
        self._examples: dict[str, str] = {}
        self._turnout = Turnout()
        self.kept = 0

    def changes(self, workspace: Workspace, batch: Batch) -> Iterable[Change]:
        seed = self._round.seed
        if "vote" in seed:
            return self._voted(batch)
        if "annotations" in seed:
            return self._adopted(batch)
        own = {"round": seed.get("round"), "annotator": workspace.annotator_id}
        earlier = Workspace.objects.filter(**{"pk": seed["workspace"]} if "workspace" in seed else own).first()
        return self._copied(earlier, workspace, batch) if earlier else ()

    def warnings(self, copies: int) -> list[str]:
        """`copies` is how many workspaces were given the same."""
        found = [
            f"Left out {number // copies:,}, such as {self._examples[reason]}. {reason}"
            for reason, number in self._left_out.most_common()
        ]
        found += ["Left out the identifiers: the project has no field for them."] * self._adopter.lost_identifiers
        return found + self._turnout.warnings() * self._round.is_vote

    def _leave_out(self, document: ProjectDocument, text: str, reason: str) -> None:
        self._left_out[reason] += 1
        self._examples.setdefault(reason, f"“{text[:60]}” in {document.name}")

    def _admitted(self, document: ProjectDocument, wanted: list[Annotation]) -> list[Annotation]:
        """Of two that overlap where they may not, the longer stays."""
        kept, refused = self._rules.admitted(document.texts, sorted(wanted, key=lambda each: each.start - each.end))
        for annotation, reason in refused:
            self._leave_out(document, annotation.text, reason)
        return kept

    def _copied(self, earlier: Workspace, workspace: Workspace, batch: Batch) -> Iterator[Change]:
        """With its rejections, so that what was removed is not suggested again."""
        rows, rejections = by_position(earlier.annotations.all(), batch), by_position(earlier.rejections.all(), batch)
        efforts = efforts_in(earlier, batch) if earlier.annotator_id == workspace.annotator_id else {}
        for document in batch:
            texts, position = document.texts, document.position
            copies = [annotation_at(texts, x.place, x.entity_class_id, x.fields, x.origin) for x in rows[position]]
            rejected, effort = [x.place for x in rejections[position]], efforts.get(position, Effort.NONE)
            yield Change(
                position, self._admitted(document, copies), reject=rejected, effort=min(effort, Effort.EARLIER)
            )

    def _adopted(self, batch: Batch) -> Iterator[Change]:
        copies = Document.objects.filter(provider__in=PROVIDERS, digest__in=[each.document.digest for each in batch])
        markups = Markup.objects.filter(annotation_set=self._round.seed["annotations"], document__in=copies)
        stored = dict(markups.values_list("document__digest", "mentions"))
        if not AnnotationSet.objects.filter(pk=self._round.seed["annotations"], ready=True).exists():
            raise JobFailed("What this round starts from has been deleted. Discard the round, and start another.")
        for document in batch:
            mentions = msgspec.convert(stored.get(document.document.digest, []), list[Mention])
            wanted = []
            for mention in sorted(mentions, key=lambda each: -(each.score or 0)):
                if isinstance(adopted := self._adopter.adopt(mention, document.texts), str):
                    self._leave_out(document, mention.text, adopted)
                else:
                    wanted.append(adopted)
            yield Change(document.position, self._admitted(document, wanted))

    def _voted(self, batch: Batch) -> Iterator[Change]:
        for document, ballots in zip(batch, ballots_in(electorate(self._round), batch), strict=True):
            self._turnout.count(ballots)
            verdict = vote(ballots, self._round.seed["vote"], self._rules, document.texts)
            for annotation, reason in verdict.refused:
                self._leave_out(document, annotation.text, reason)
            yield Change(document.position, verdict.kept, done=verdict.settled)
