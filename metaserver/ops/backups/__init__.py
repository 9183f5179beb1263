"""Everything stored, in one file that any later release restores to either database."""
