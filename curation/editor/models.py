from django.db import models


class Operation(models.Model):
    """One thing done to a term in all of a workspace's documents. See `curation.editor.operations`."""

    class Kind(models.TextChoices):
        ANNOTATE = "annotate"
        RECLASSIFY = "reclassify"
        DELETE = "delete"
        DISMISS = "dismiss"  # suggest it nowhere

    class State(models.TextChoices):
        COUNTING = "counting"
        COUNTED = "counted"
        APPLYING = "applying"
        APPLIED = "applied"
        UNDOING = "undoing"
        UNDONE = "undone"
        STOPPED = "stopped"  # by the close of its round

    PROPOSED = (State.COUNTING, State.COUNTED)
    WRITING = (State.APPLYING, State.UNDOING)

    workspace = models.ForeignKey("curation.Workspace", models.CASCADE, related_name="operations")
    kind = models.CharField(max_length=16, choices=Kind)
    term = models.TextField()
    within_words = models.BooleanField(default=False)
    entity_class = models.ForeignKey("curation.EntityClass", models.CASCADE, null=True, blank=True, related_name="+")
    only_class = models.ForeignKey("curation.EntityClass", models.CASCADE, null=True, blank=True, related_name="+")
    fields = models.JSONField(default=dict, blank=True)

    state = models.CharField(max_length=16, choices=State, default=State.COUNTING, db_index=True)
    position = models.PositiveIntegerField(default=0, help_text="The first document that this state has not reached.")
    annotations = models.PositiveIntegerField(default=0, help_text="Counted, changed or changed back, so far.")
    documents = models.PositiveIntegerField(default=0)
    skipped = models.PositiveIntegerField(default=0)
    advanced_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["-pk"]


class OperationStep(models.Model):
    """What an operation did to one document, until it is undone."""

    operation = models.ForeignKey(Operation, models.CASCADE, related_name="steps", db_index=False)
    position = models.PositiveIntegerField()
    swaps = models.JSONField(help_text="Pairs of an annotation before and after, either of which may be null.")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["operation", "position"], name="one_step_per_document")]
