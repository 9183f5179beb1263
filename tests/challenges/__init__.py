"""Tests of accounts, teams, invitations, rate limits and mail."""
