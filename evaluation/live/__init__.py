"""The quality of live servers: `walking` finds the outcomes that count, and `scoring` scores them."""
