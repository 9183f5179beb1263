"""`Measure`, which describes a number that runs can be ranked by, and the measures that most task kinds have."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from textmining.scoring.results import DocumentScore, Figures


class Measure(NamedTuple):
    """A task kind adds a measure of its own by giving a formula. Higher values must be better.

    The formula gets sums over the documents, by name: `documents`, `tp`, `fp`, `fn`, and each of the `values` that the
    scorer put in its `DocumentScore`. The bootstrap calls the same formula on each sample.
    """

    name: str
    label: str  # as a heading
    formula: Callable[[Mapping[str, float]], float] | None = None
    phrase: str = ""  # within a sentence, if that differs from the label
    is_macro: bool = False  # whether it is the mean of the documents' own values
    figure: str = ""  # its name among a score's figures, if that differs

    def get_phrase(self) -> str:
        return self.phrase or self.label

    def get_value(self, micro: Figures, macro: Figures | None) -> float | None:
        figures = macro if self.is_macro and macro else micro
        value: float | None = figures[self.figure or self.name]
        return value

    def apply_formula(self, sums: Mapping[str, float]) -> float:
        """A missing sum is 0, and so is the result of a division by zero, as for precision and recall."""
        assert self.formula
        try:
            return float(self.formula(defaultdict(float, sums)))
        except ZeroDivisionError:
            return 0.0


F1 = Measure("f1", "F1", phrase="micro F")
PRECISION = Measure("precision", "Precision", phrase="micro precision")
RECALL = Measure("recall", "Recall", phrase="micro recall")
MACRO_MEASURES = (
    Measure("macro_f1", "Macro F1", phrase="macro F", is_macro=True, figure="f1"),
    Measure("macro_precision", "Macro precision", phrase="macro precision", is_macro=True, figure="precision"),
    Measure("macro_recall", "Macro recall", phrase="macro recall", is_macro=True, figure="recall"),
)
STANDARD_MEASURES = (F1, PRECISION, RECALL, *MACRO_MEASURES)


def build_columns(documents: Sequence[DocumentScore]) -> dict[str, list[float]]:
    """Return each number that a formula can use, with its value in each document."""
    rows = [{"documents": 1, **each.counts.outcomes(), **each.values} for each in documents]
    names = sorted({name for row in rows for name in row})
    return {name: [row.get(name, 0) for row in rows] for name in names}
