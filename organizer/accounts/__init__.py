"""Changes to an account that reach into challenges and curation projects. Logging in is in `challenges.accounts`."""
