"""Tests of the curation app."""
