"""Who had no vote in an adjudication, and why, in words."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from curation.jobs import counted
from curation.models import Effort
from curation.rounds.votes import Ballot, counts, most_effort


def turnout_in_words(ballots: Sequence[Ballot]) -> str:
    """Of one document."""
    if not most_effort(ballots):
        return "No annotator worked on this document. What is marked or proposed was filled in for them."
    voters = ", ".join(each.name for each in ballots if counts(each, ballots))
    others = "; ".join(f"{each.name}, who {each.effort.label}" for each in ballots if not counts(each, ballots))
    unread = "" if most_effort(ballots) >= Effort.EDITED else "No annotator worked on this document in that round. "
    return f"{unread}Voted: {voters}." + f" Left out: {others}." * bool(others)


class Turnout:
    """Over all documents."""

    def __init__(self) -> None:
        self._left_out: defaultdict[str, Counter[Effort]] = defaultdict(Counter)
        self._unread = 0

    def count(self, ballots: Sequence[Ballot]) -> None:
        most = most_effort(ballots)
        self._unread += most < Effort.EDITED
        for each in ballots:
            if each.effort < most:
                self._left_out[each.name][each.effort] += 1

    def warnings(self) -> list[str]:
        unread = (
            f"No annotator worked on {counted(self._unread, 'document')} in that round. "
            "Each starts from a vote among the copies as they stood, and is not marked done."
        )
        return [unread] * bool(self._unread) + [
            f"{name} has no vote on {counted(efforts.total(), 'document')} that others did more with: "
            + ", ".join(f"{effort.label} ({number:,})" for effort, number in sorted(efforts.items()))
            + "."
            for name, efforts in sorted(self._left_out.items())
        ]
