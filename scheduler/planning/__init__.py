"""Turns the organizers' windows into the requests that the dispatcher will send."""
