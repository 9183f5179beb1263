"""The challenge file: reading it, and making the database agree with it."""
