"""The pages of error reports."""
