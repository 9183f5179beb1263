"""Tests of the scorers and of the `score` command."""
