"""Tests of the file formats, and of the helpers that they share."""
