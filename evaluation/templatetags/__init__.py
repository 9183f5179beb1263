"""Template tags and filters for the pages of runs and error reports."""
