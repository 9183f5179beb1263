"""Tests of the organizers' pages, API and challenge file."""
