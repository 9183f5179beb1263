"""Error analysis: turns a score into a report of what a run got right and wrong, and compares reports."""
