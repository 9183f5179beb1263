"""The limits on annotation queries and silver corpora. docs/consensus.md states them too."""

from datetime import timedelta

from challenges.rate_limits import Rate
from textmining.consensus.comparison import MAX_SYSTEMS

MAX_SERVERS = MAX_SYSTEMS
MAX_CHARACTERS = 20_000
MAX_DOCUMENTS = 10
MAX_MENTIONS = 2000  # of one server in one document
DEADLINE, SLOW_AFTER = 30.0, 5.0
MAX_OVERDUE = 3  # requests that are slow or have timed out, at one server
KEPT_FOR = timedelta(hours=24)

QUERY_RATES = (Rate("texts sent for annotation", 10, 60), Rate("texts sent for annotation in a day", 300, 86_400))
SERVER_RATE = Rate("texts sent to this server", 60, 60)
# All users share this limit, since NCBI counts the calls of the whole installation.
PUBMED_LOOK_UPS = Rate("look-ups at PubMed", 2, 2)

MAX_SILVER_DOCUMENTS = 10_000
MAX_BATCH, DEFAULT_BATCH = 20, 5
MAX_UNFINISHED_SILVER = 2
SILVER_CORPORA = Rate("silver corpora", 10, 86_400)
SILVER_DOWNLOADS = Rate("downloads of silver corpora", 20, 60)
MAX_PAIRS = 1_000_000  # in one download of co-occurrences, counted in each document
