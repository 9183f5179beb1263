"""Stores and loads a run's predictions, both as they were read and as annotations on the dataset's texts."""

import zlib

import msgspec

from documents.collections import collection_of
from documents.corpus_import import Progress, store_annotations
from documents.models import AnnotationSet
from evaluation.runs.models import Run, RunContent
from textmining.files.corpus import annotated_with
from textmining.model import Collection


def packed(predictions: Collection) -> bytes:
    return zlib.compress(msgspec.json.encode(predictions), 3)


def predictions_of(run: Run) -> Collection:
    data = RunContent.objects.values_list("data", flat=True).get(run=run)
    return msgspec.json.decode(zlib.decompress(data), type=Collection)


def store_on_texts(run: Run, progress: Progress) -> AnnotationSet:
    corpus = run.dataset.corpus
    if run.predictions and run.predictions.corpus_id == corpus.pk:
        return run.predictions
    placed = annotated_with(collection_of(corpus), predictions_of(run))
    return store_annotations(corpus, placed.documents, AnnotationSet.Kind.PREDICTION, progress)
