"""Running a project's rounds, and comparing and adjudicating the annotators' work."""
