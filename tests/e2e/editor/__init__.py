"""Tests of the annotation editor in a browser."""
