"""The models for documents, corpora, annotation sets, vocabularies, datasets and imports."""

from datetime import datetime

import msgspec
from django.db import models
from django.utils import timezone

from challenges.audit import Actor, record
from challenges.models import Phase, Task, User
from common.long_jobs import LongJob
from textmining.model import Section
from textmining.providers import PROVIDERS, ServedText, build_served_text


class Document(models.Model):
    """One text, which never changes. A provider and a served id name the same text across the whole installation."""

    provider = models.CharField(max_length=16, choices=PROVIDERS)
    served_id = models.CharField(max_length=80)
    source_id = models.TextField(help_text="The id in the imported file; the served id is an alias if they differ.")
    sections = models.JSONField()
    attributes = models.JSONField(default=dict)
    digest = models.CharField(max_length=64, help_text="A hash of the source id and the sections' texts.")
    fingerprint = models.CharField(max_length=32, default="", help_text="For a corpus's text, a hash of its letters.")
    size = models.PositiveIntegerField(help_text="UTF-8 bytes of the title and abstract as served.")

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["provider", "served_id"], name="one_text_per_served_id"),
            models.UniqueConstraint(fields=["provider", "digest"], name="one_served_id_per_text"),
        ]

    def served(self) -> ServedText:
        return build_served_text(self.served_id, msgspec.convert(self.sections, list[Section]))


class Corpus(models.Model):
    """A list of documents. It never changes once it is ready: importing a changed file makes another corpus."""

    provider = models.CharField(max_length=16, choices=PROVIDERS)
    digest = models.CharField(max_length=64, db_index=True)
    size = models.PositiveIntegerField()
    attributes = models.JSONField(default=dict, help_text="The file's attributes, such as BioC's source and date.")
    ready = models.BooleanField(default=False)
    imported_at = models.DateTimeField(auto_now_add=True)


class CorpusMember(models.Model):
    """A document's position in a corpus."""

    corpus = models.ForeignKey(Corpus, models.CASCADE, related_name="members", db_index=False)
    document = models.ForeignKey(Document, models.PROTECT, related_name="+")
    position = models.PositiveIntegerField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["corpus", "position"], name="one_document_per_position")]


class AnnotationSet(models.Model):
    """Annotations of a whole corpus, such as one version of its gold or one run."""

    class Kind(models.TextChoices):
        GOLD = "gold"
        SILVER = "silver"
        PREDICTION = "prediction"
        CURATION = "curation"

    corpus = models.ForeignKey(Corpus, models.CASCADE, related_name="annotation_sets")
    kind = models.CharField(max_length=16, choices=Kind)
    version = models.PositiveIntegerField()
    digest = models.CharField(max_length=64)
    ready = models.BooleanField(default=False)
    created_at = models.DateTimeField(auto_now_add=True)


class Markup(models.Model):
    """One document's annotations in one annotation set, as the JSON of `textmining.model`."""

    annotation_set = models.ForeignKey(AnnotationSet, models.CASCADE, related_name="markups", db_index=False)
    document = models.ForeignKey(Document, models.PROTECT, related_name="+")
    mentions = models.JSONField(default=list)
    relations = models.JSONField(default=list)
    rest = models.JSONField(
        default=dict,
        help_text="Its other layers; and its sections and attributes, where they differ from the stored document's.",
    )

    class Meta:
        constraints = [models.UniqueConstraint(fields=["annotation_set", "document"], name="one_markup_per_document")]


class Vocabulary(models.Model):
    """The files that give concepts their synonyms. It never changes."""

    digest = models.CharField(max_length=64, unique=True)
    source = models.TextField(help_text="The files' names.")
    size = models.PositiveIntegerField(help_text="The number of concepts.")


class VocabularyPart(models.Model):
    """A piece of the zip of a vocabulary's files."""

    vocabulary = models.ForeignKey(Vocabulary, models.CASCADE, related_name="parts")
    data = models.BinaryField()


class Dataset(models.Model):
    """A corpus as one task uses it: for training, development or testing, with its gold."""

    class Split(models.TextChoices):
        TRAINING = "training"
        DEVELOPMENT = "development"
        TEST = "test"

    task = models.ForeignKey(Task, models.CASCADE, related_name="datasets")
    phase = models.ForeignKey(Phase, models.PROTECT, null=True, blank=True, related_name="datasets")
    slug = models.SlugField()
    corpus = models.ForeignKey(Corpus, models.PROTECT, related_name="datasets")
    gold = models.ForeignKey(AnnotationSet, models.PROTECT, null=True, blank=True, related_name="+")
    split = models.CharField(max_length=16, choices=Split, default=Split.TEST)
    blinded = models.BooleanField(default=True)
    gold_version = models.PositiveIntegerField(default=0, help_text="The number of its latest `GoldVersion`.")
    given = models.ForeignKey(
        AnnotationSet,
        models.PROTECT,
        null=True,
        blank=True,
        related_name="+",
        help_text="The given mentions, such as those of .a1 files, if the dataset has no gold.",
    )
    classes = models.JSONField(default=dict, blank=True, help_text="The entity type of each of the gold's classes.")
    vocabulary = models.ForeignKey(Vocabulary, models.PROTECT, null=True, blank=True, related_name="+")
    replaced_by = models.ForeignKey(
        "self",
        models.CASCADE,
        null=True,
        blank=True,
        related_name="earlier_sets",
        help_text="If this is a copy of a dataset as windows once sent it, the current dataset.",
    )

    class Meta:
        constraints = [models.UniqueConstraint(fields=["task", "slug"], name="one_dataset_per_slug")]

    @property
    def full_name(self) -> str:
        """Its name among the datasets of all challenges."""
        return f"{self.task.challenge.slug}/{self.slug}"

    @property
    def is_for_feedback(self) -> bool:
        """Whether it is a development set that keeps its gold hidden, and gives teams a few scores a day."""
        return self.blinded and self.split == self.Split.DEVELOPMENT and self.task.feedback_limit is not None

    def has_released_texts(self, at: datetime) -> bool:
        is_released_at_start = self.is_for_feedback or not self.blinded
        return self.task.has_started(at) if is_released_at_start else self.task.has_released_test_texts(at)


class GoldVersion(models.Model):
    """One version of a dataset's gold. Rows are only ever added."""

    dataset = models.ForeignKey(Dataset, models.CASCADE, related_name="gold_versions")
    number = models.PositiveIntegerField()
    gold = models.ForeignKey(AnnotationSet, models.PROTECT, related_name="+")
    created_at = models.DateTimeField(default=timezone.now)
    author = models.CharField(max_length=254, blank=True, help_text="Their e-mail address; empty for a command.")
    reason = models.TextField(blank=True)
    changes = models.JSONField(default=dict, help_text="Annotations added and removed, and the documents concerned.")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["dataset", "number"], name="one_gold_version_per_number")]


class CorpusImport(LongJob):
    """One attempt to make a dataset from files or PMIDs, with its report."""

    task = models.ForeignKey(Task, models.CASCADE, related_name="imports")
    slug = models.SlugField(help_text="The short name of the dataset that it makes or replaces.")
    provider = models.CharField(max_length=16, choices=PROVIDERS)
    format = models.CharField(max_length=24, blank=True)
    source = models.TextField(help_text="The files' names, or the number of PMIDs.")
    pmids = models.JSONField(default=list, blank=True)
    texts = models.SlugField(
        blank=True, db_index=False, help_text="The dataset whose texts it takes, if it has no files."
    )
    settings = models.JSONField(default=dict, blank=True, help_text="Any settings for the dataset, such as its split.")
    reason = models.TextField(blank=True, max_length=500, help_text="Why the gold is corrected.")
    requested_by = models.ForeignKey(User, models.SET_NULL, null=True, blank=True, related_name="+")
    via = models.CharField(max_length=8)
    created_at = models.DateTimeField(auto_now_add=True)
    state = models.CharField(max_length=16, choices=LongJob.State, default=LongJob.State.RECEIVING, db_index=True)
    report = models.JSONField(default=dict, blank=True)

    def on_failure(self, error: str) -> None:
        record(self.task.challenge, Actor(self.requested_by, self.via), "failed", "import", self.slug, reason=error)


class UploadPart(models.Model):
    """A piece of an uploaded file. It is kept in the database, which web and worker share, until its import ends."""

    corpus_import = models.ForeignKey(CorpusImport, models.CASCADE, related_name="parts")
    gold = models.BooleanField()
    vocabulary = models.BooleanField(default=False)
    name = models.CharField(max_length=255)
    data = models.BinaryField()
