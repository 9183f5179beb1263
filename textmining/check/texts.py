"""The sample texts that a check sends. They name something of every built-in entity type."""

import secrets
from itertools import count

from textmining.providers import PATENTS, ServedText

_TITLE = "Aspirin and ibuprofen in patients with asthma"
_ABSTRACT = (
    "Human lung cells and HeLa cells given aspirin or cisplatin released less TNF and insulin. In mice with breast "
    "cancer or diabetes, BRCA1, TP53 and miR-21 rose in the liver, and the V600E mutation of BRAF led to apoptosis "
    "through the mitochondria. Escherichia coli was absent from the blood, and the patients reported no headache."
)
# Each moves what follows by another amount in bytes, in UTF-16 units and in code points.
_NON_ASCII_TITLE = "On β-carotene, 𝛼-tocopherol and more: "
_NON_ASCII_ABSTRACT = "A naïve dose of 5 µg (≥ 37 °C, “低剂量”, 𝑝 < 0.05) of β-carotene lowers TNF. "


class SampleTexts:
    """Each has an id that no run has used, so that only the caching step can meet a cache."""

    def __init__(self, own_sentence: str = "") -> None:
        self._numbers = count(980_000_000 + secrets.randbelow(9_000_000))
        self._abstract = " ".join([_ABSTRACT, *own_sentence.split()])

    def plain(self, provider: str, padding: int = 0) -> ServedText:
        number, opening = next(self._numbers), "Here too, " * padding
        id = f"ZZ{number}A1" if provider == PATENTS else str(number)
        return ServedText(id, opening + _TITLE, opening + self._abstract)

    def non_ascii(self, provider: str) -> ServedText:
        id, title, abstract = self.plain(provider)
        return ServedText(id, _NON_ASCII_TITLE + title, _NON_ASCII_ABSTRACT + abstract)
