"""Runs: uploading them, scoring them in the background, and ranking them."""
