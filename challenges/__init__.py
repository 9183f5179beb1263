"""The Django app for accounts, teams, challenges, phases, tasks and the audit log."""
