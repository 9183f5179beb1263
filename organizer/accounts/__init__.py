"""Changes to an account that also affect challenges and curation projects. Login is in `challenges.accounts`."""
