"""The pages for annotation queries and silver corpora."""
