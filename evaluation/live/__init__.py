"""Scores the responses of live servers against the gold, counting each document's first outcome."""
