"""Turning a queue that has ended into a run."""
