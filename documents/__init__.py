"""The Django app that stores documents, corpora, datasets and their gold."""
