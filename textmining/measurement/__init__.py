"""The arithmetic of measuring servers: load plans, outcomes, totals, reliability and ranks."""
