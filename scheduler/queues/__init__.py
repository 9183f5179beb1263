"""Queues: a whole corpus sent to one server, one document at a time."""
