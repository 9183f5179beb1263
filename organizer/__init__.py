"""Everything that an organizer does to set up and run a challenge, by pages, the API or a challenge file.

All three call the same functions. Each function takes an `Actor` for the audit log, and raises ValidationError, which
names the model field where one is at fault.
"""
