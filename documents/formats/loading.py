"""The way in: any file, folder or upload, as a collection."""

from pathlib import Path

from documents.formats import corpus
from documents.formats.model import Collection


def load(source: Path, format: str | None = None) -> Collection:
    return corpus._load(source, format)
