"""Writes the messages that say who had no vote in an adjudication, and why."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from curation.jobs import format_count
from curation.models import Effort
from curation.rounds.votes import AnnotatorBallot, get_highest_effort, has_vote


def describe_voters(ballots: Sequence[AnnotatorBallot]) -> str:
    """Say who voted on one document, and who was left out."""
    if not get_highest_effort(ballots):
        return "No annotator worked on this document. What is marked or proposed was filled in for them."
    voters = ", ".join(each.name for each in ballots if has_vote(each, ballots))
    others = "; ".join(f"{each.name}, who {each.effort.label}" for each in ballots if not has_vote(each, ballots))
    unread = (
        "" if get_highest_effort(ballots) >= Effort.EDITED else "No annotator worked on this document in that round. "
    )
    left_out = f" Left out: {others}." if others else ""
    return f"{unread}Voted: {voters}.{left_out}"


class VoterStatistics:
    """Counts, over all documents, how often each annotator was left out of the vote."""

    def __init__(self) -> None:
        self._left_out: defaultdict[str, Counter[Effort]] = defaultdict(Counter)
        self._unread = 0

    def count(self, ballots: Sequence[AnnotatorBallot]) -> None:
        most = get_highest_effort(ballots)
        if most < Effort.EDITED:
            self._unread += 1
        for each in ballots:
            if each.effort < most:
                self._left_out[each.name][each.effort] += 1

    def list_warnings(self) -> list[str]:
        warnings = []
        if self._unread:
            warnings.append(
                f"No annotator worked on {format_count(self._unread, 'document')} in that round. "
                "Each starts from a vote among the copies as they stood, and is not marked done."
            )
        for name, efforts in sorted(self._left_out.items()):
            documents = format_count(efforts.total(), "document")
            reasons = ", ".join(f"{effort.label} ({number:,})" for effort, number in sorted(efforts.items()))
            warnings.append(f"{name} has no vote on {documents} that others did more with: {reasons}.")
        return warnings
