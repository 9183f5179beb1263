"""`Scorer`, the base class of all scorers, and the averages that they share."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from math import fsum, sqrt
from typing import TYPE_CHECKING, ClassVar, NamedTuple

from textmining.model import Document, Label, Problem
from textmining.scoring.options import BC5CDR, Options
from textmining.scoring.results import Counts, DocumentScore, Figures, ratio
from textmining.scoring.vocabulary import Vocabulary

if TYPE_CHECKING:
    from textmining.tasks.base import TaskKind

DROPS_WITHOUT_GOLD = "It drops the predictions in a document that has no gold; here they are false positives."
SKIPS_UNANSWERED = "It leaves out a document that has no answer; here that is an empty answer."


class Pair(NamedTuple):
    """The gold and the predictions of one document. A side that lacks the document has an empty one."""

    gold: Document
    predicted: Document
    in_gold: bool
    in_predictions: bool


class Scorer:
    """Scores one run. A subclass needs only `score_document`."""

    # The official scorers that leave out a document without an answer.
    skipping: ClassVar[tuple[str, ...]] = ()

    def __init__(self, kind: "TaskKind", pairs: Sequence[Pair], options: Options, vocabulary: Vocabulary) -> None:
        self.kind, self.pairs, self.options, self.vocabulary = kind, pairs, options, vocabulary
        self.compat = options.compat
        self.skips_unanswered = self.is_skipping_unanswered(options)
        self.warnings: list[Problem] = []
        self.prepare()

    @classmethod
    def is_skipping_unanswered(cls, options: Options) -> bool:
        return options.unanswered == "skip" if options.unanswered else options.compat in cls.skipping

    def prepare(self) -> None:
        """Work out whatever depends on all the documents."""

    def find_faults(self) -> Iterator[Problem]:
        """Yield the faults for which the whole input is refused. Imported gold and uploads are checked with this."""
        return iter(())

    def score_document(self, pair: Pair) -> DocumentScore | None:
        """Return the document's counts and items, or None to leave it out of every figure."""
        raise NotImplementedError

    def compute_figures(self, documents: Sequence[DocumentScore]) -> Figures:
        types = {name: counts.figures() for name, counts in count_by_type(documents).items()}
        return {"micro": compute_micro_average(documents), "macro": compute_macro_average(documents), "types": types}

    def compute_curve(self, documents: Sequence[DocumentScore]) -> list[tuple[float, float]]:
        return []

    # The methods below let the output say where an official scorer would give other figures.

    def list_official_scorers(self) -> tuple[str, ...]:
        """Return the values of --compat whose scorers are meant for input like this."""
        return ()

    def explain_differences(self, pair: Pair, scored: DocumentScore | None, compat: str) -> Iterator[str]:
        """Yield every reason why the official scorer might score this document differently."""
        return iter(())

    def get_contribution(self, scored: DocumentScore | None) -> object:
        """Return all that a document adds to the figures, to tell whether two scorers agree on it."""
        return scored and scored.counts

    def compute_headline(self, documents: Sequence[DocumentScore]) -> Figures:
        """Return the few figures that are shown for an official scorer."""
        return compute_micro_average(documents, self.compat)


def count_by_type(documents: Sequence[DocumentScore]) -> dict[str, Counts]:
    """Count the items of each type, ignoring letter case. A label is its own type."""
    items = {
        "tp": [gold for document in documents for gold, _ in document.matched],
        "fn": [item for document in documents for item in document.missed],
        "fp": [item for document in documents for item in document.spurious],
    }
    spellings: dict[str, str] = {}
    tallies: dict[str, Counter[str]] = defaultdict(Counter)
    for outcome, listed in items.items():
        for item in listed:
            name = item.name if isinstance(item, Label) else item.type
            tallies[spellings.setdefault(name.casefold(), name)][outcome] += 1
    return {
        name: Counts.from_outcomes(tp=row["tp"], fp=row["fp"], fn=row["fn"]) for name, row in sorted(tallies.items())
    }


def compute_micro_average(documents: Sequence[DocumentScore], compat: str | None = None) -> Figures:
    total = Counts.total(document.counts for document in documents)
    figures = total.figures()
    if compat == BC5CDR:  # that scorer prints NaN for a division by zero
        denominators = {"precision": total.predicted, "recall": total.gold, "f1": total.gold_matched}
        figures |= {name: None for name, denominator in denominators.items() if not denominator}
    return figures


def compute_macro_average(documents: Sequence[DocumentScore]) -> Figures:
    scores = {counts: counts.scores() for counts in {document.counts for document in documents}}
    figures: Figures = {}
    for name in ("precision", "recall", "f1"):
        figures |= compute_mean_and_deviation(name, [scores[document.counts][name] for document in documents])
    return figures


def compute_mean_and_deviation(name: str, values: Sequence[float]) -> Figures:
    mean = ratio(fsum(values), len(values))
    return {name: mean, f"{name}_sd": sqrt(ratio(fsum([(value - mean) ** 2 for value in values]), len(values)))}
