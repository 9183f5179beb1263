"""Stores a vocabulary of concepts as the files that the organizer gave."""

import hashlib
import io
import zipfile
from collections.abc import Sequence

from django.db import transaction

from documents.models import Vocabulary
from textmining.files.sources import File, Upload

PART_BYTES = 256 * 1024


def store_vocabulary(files: Sequence[File], size: int) -> Vocabulary:
    """Store the files as a zip. Storing the same files again returns the same row."""
    ordered = sorted(files, key=lambda file: (file.name, file.data))
    digest = hashlib.sha256(b"".join(sorted(hashlib.sha256(file.data).digest() for file in files))).hexdigest()
    if known := Vocabulary.objects.filter(digest=digest).first():
        return known
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for number, file in enumerate(ordered, 1):
            archive.writestr(f"{number}-{file.name}" if file.name in archive.namelist() else file.name, file.data)
    data, source = packed.getvalue(), ", ".join(file.name for file in ordered)
    with transaction.atomic():
        vocabulary, new = Vocabulary.objects.get_or_create(digest=digest, defaults={"source": source, "size": size})
        for start in range(0, len(data) if new else 0, PART_BYTES):
            vocabulary.parts.create(data=data[start : start + PART_BYTES])
    return vocabulary


def load_archive(vocabulary: Vocabulary) -> Upload:
    return Upload("vocabulary.zip", b"".join(vocabulary.parts.order_by("pk").values_list("data", flat=True)))
