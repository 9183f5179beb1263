"""Stores and loads a run's predictions, both as they were read and as annotations on the dataset's texts."""

import zlib

import msgspec

from documents.collections import load_collection
from documents.corpus_import import Progress, store_annotations
from documents.models import AnnotationSet
from evaluation.runs.models import Run, RunContent
from textmining.files.corpus import replace_annotations
from textmining.model import Collection


def pack_predictions(predictions: Collection) -> bytes:
    return zlib.compress(msgspec.json.encode(predictions), 3)


def load_predictions(run: Run) -> Collection:
    data = RunContent.objects.values_list("data", flat=True).get(run=run)
    return msgspec.json.decode(zlib.decompress(data), type=Collection)


def store_on_texts(run: Run, progress: Progress) -> AnnotationSet:
    corpus = run.dataset.corpus
    if run.predictions and run.predictions.corpus_id == corpus.pk:
        return run.predictions
    placed = replace_annotations(load_collection(corpus), load_predictions(run))
    return store_annotations(corpus, placed.documents, AnnotationSet.Kind.PREDICTION, progress)
