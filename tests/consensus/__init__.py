"""Tests of the consensus app."""
