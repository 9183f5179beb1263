"""Helpers that many tests share: sample rows, fake servers and whole installations."""
