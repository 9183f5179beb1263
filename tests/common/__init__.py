"""Tests of the helpers that every app uses."""
