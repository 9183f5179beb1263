"""Trials, as in the CTD track: a team sends one document to its BioC service and sees how it is scored."""
