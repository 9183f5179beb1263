"""Tests of the interface of task kinds."""
