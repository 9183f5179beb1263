"""Recomputes an entry's roll-ups, incidents and outages from the stored requests, while new ones keep arriving."""
