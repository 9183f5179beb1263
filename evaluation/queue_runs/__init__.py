"""Turns the answers of a finished queue into a run."""
