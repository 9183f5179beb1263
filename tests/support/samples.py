"""Callback bodies in the dialects of real BeCalm servers, with the annotations that each should give."""

import json
from pathlib import Path

from textmining.providers import ServedText

FOLDER = Path(__file__).parents[1] / "fixtures" / "becalm-samples"
SAMPLES = json.loads((FOLDER / "expected.json").read_text())["samples"]
_document = json.loads((FOLDER / "document.json").read_text())
DOCUMENT = ServedText(_document["document_id"], _document["title"], _document["abstract"])
