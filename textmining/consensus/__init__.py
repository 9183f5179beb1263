"""Merges several systems' mentions by vote, and compares and summarises the result."""
