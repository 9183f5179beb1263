"""The long job that copies a new round's first annotations into its workspaces, where the rules allow them."""

from collections import Counter
from collections.abc import Iterable, Iterator

import msgspec

from common.long_jobs import JobFailed, Lease
from curation import jobs
from curation.annotations.converter import MentionConverter
from curation.annotations.store import DocumentChange, build_annotation, write_in_batches
from curation.batches import group_by_position, read_batches
from curation.models import Annotation, Effort, ProjectDocument, ProjectJob, Round, Workspace
from curation.rounds.vote_warnings import VoterStatistics
from curation.rounds.votes import get_adjudicated_workspaces, load_batch_ballots, load_efforts, vote
from documents.models import AnnotationSet, Document, Markup
from textmining.model import Mention
from textmining.providers import PROVIDERS

Batch = list[ProjectDocument]


def prepare_round(job: ProjectJob, lease: Lease) -> None:
    assert job.round
    round, size = job.round, job.project.size
    workspaces = list(round.workspaces.filter(writable=False))
    filler = _RoundFiller(round)

    def changes(index: int, workspace: Workspace) -> Iterator[DocumentChange]:
        reached = set(workspace.document_states.values_list("position", flat=True))  # written by an earlier attempt
        for batch in read_batches(job.project):
            lease.progress("Copying annotations", index * size + batch[0].position, len(workspaces) * size)
            for change in filler.build_changes(workspace, batch):
                filler.kept += len(change.add)
                if change.position not in reached and (change.add or change.reject or change.done or change.effort):
                    yield change

    for index, workspace in enumerate(workspaces):
        write_in_batches(workspace, changes(index, workspace), lease)
    own_work = "round" in round.seed
    copies = 1 if own_work else max(1, len(workspaces))
    whose = "to adjudicate" if round.adjudicates_id else "for each annotator"
    whose = f"for {jobs.format_count(len(workspaces), 'annotator')} in all" if own_work else whose
    summary = f"{round.name} starts with {jobs.format_count(filler.kept // copies, 'annotation')} {whose}."
    if not workspaces:
        summary = f"{round.name} was prepared already."
    with jobs.finish_job(job, lease, summary, filler.list_warnings(copies)):
        round.workspaces.filter(pk__in=[each.pk for each in workspaces]).update(writable=True)
        Round.objects.filter(pk=round.pk, state=Round.State.PREPARING).update(state=Round.State.OPEN)


class _RoundFiller:
    def __init__(self, round: Round) -> None:
        self._round, self._rules = round, round.project.rules
        self._converter = MentionConverter(round.project, round.seed.get("add_classes", False))
        self._left_out: Counter[str] = Counter()
        self._examples: dict[str, str] = {}
        self._voters = VoterStatistics()
        self.kept = 0

    def build_changes(self, workspace: Workspace, batch: Batch) -> Iterable[DocumentChange]:
        seed = self._round.seed
        if "vote" in seed:
            return self._vote(batch)
        if "annotations" in seed:
            return self._convert(batch)
        if "workspace" in seed:
            earlier = Workspace.objects.filter(pk=seed["workspace"]).first()
        else:
            earlier = Workspace.objects.filter(round=seed["round"], annotator=workspace.annotator_id).first()
        return self._copy(earlier, workspace, batch) if earlier else ()

    def list_warnings(self, copies: int) -> list[str]:
        """`copies` is the number of workspaces that were given the same annotations."""
        found = [
            f"Left out {number // copies:,}, such as {self._examples[reason]}. {reason}"
            for reason, number in self._left_out.most_common()
        ]
        if self._converter.lost_identifiers:
            found.append("Left out the identifiers: the project has no field for them.")
        if self._round.is_vote:
            found += self._voters.list_warnings()
        return found

    def _leave_out(self, document: ProjectDocument, text: str, reason: str) -> None:
        self._left_out[reason] += 1
        self._examples.setdefault(reason, f"“{text[:60]}” in {document.name}")

    def _keep_allowed(self, document: ProjectDocument, wanted: list[Annotation]) -> list[Annotation]:
        """Keep the annotations that the rules allow. Of two that may not overlap, the longer one stays."""
        kept, refused = self._rules.filter_allowed(
            document.texts, sorted(wanted, key=lambda each: each.start - each.end)
        )
        for annotation, reason in refused:
            self._leave_out(document, annotation.text, reason)
        return kept

    def _copy(self, earlier: Workspace, workspace: Workspace, batch: Batch) -> Iterator[DocumentChange]:
        """Copy an earlier workspace with its rejections, so that what was removed is not suggested again."""
        rows, rejections = (
            group_by_position(earlier.annotations.all(), batch),
            group_by_position(earlier.rejections.all(), batch),
        )
        efforts = load_efforts(earlier, batch) if earlier.annotator_id == workspace.annotator_id else {}
        for document in batch:
            texts, position = document.texts, document.position
            copies = [build_annotation(texts, x.place, x.entity_class_id, x.fields, x.origin) for x in rows[position]]
            rejected, effort = [x.place for x in rejections[position]], efforts.get(position, Effort.NONE)
            yield DocumentChange(
                position, self._keep_allowed(document, copies), reject=rejected, effort=min(effort, Effort.EARLIER)
            )

    def _convert(self, batch: Batch) -> Iterator[DocumentChange]:
        copies = Document.objects.filter(provider__in=PROVIDERS, digest__in=[each.document.digest for each in batch])
        markups = Markup.objects.filter(annotation_set=self._round.seed["annotations"], document__in=copies)
        stored = dict(markups.values_list("document__digest", "mentions"))
        if not AnnotationSet.objects.filter(pk=self._round.seed["annotations"], ready=True).exists():
            raise JobFailed("What this round starts from has been deleted. Discard the round, and start another.")
        for document in batch:
            mentions = msgspec.convert(stored.get(document.document.digest, []), list[Mention])
            wanted = []
            for mention in sorted(mentions, key=lambda each: -(each.score or 0)):
                if isinstance(converted := self._converter.convert(mention, document.texts), str):
                    self._leave_out(document, mention.text, converted)
                else:
                    wanted.append(converted)
            yield DocumentChange(document.position, self._keep_allowed(document, wanted))

    def _vote(self, batch: Batch) -> Iterator[DocumentChange]:
        for document, ballots in zip(
            batch, load_batch_ballots(get_adjudicated_workspaces(self._round), batch), strict=True
        ):
            self._voters.count(ballots)
            result = vote(ballots, self._round.seed["vote"], self._rules, document.texts)
            for annotation, reason in result.refused:
                self._leave_out(document, annotation.text, reason)
            yield DocumentChange(document.position, result.kept, done=result.settled)
