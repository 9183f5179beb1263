"""The table of trials."""

from django.db import models

from documents.models import Dataset, Document
from scheduler.models import Request


class Trial(models.Model):
    """Links a request from the testing page to the gold that it is compared with."""

    request = models.OneToOneField(Request, models.CASCADE, primary_key=True, related_name="trial")
    dataset = models.ForeignKey(Dataset, models.CASCADE, related_name="+")
    document = models.ForeignKey(Document, models.PROTECT, related_name="+", db_index=False)
    category = models.CharField(max_length=50)
