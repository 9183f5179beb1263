"""Tests of the editor's API."""
