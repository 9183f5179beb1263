"""The REST API for annotation queries and silver corpora."""
