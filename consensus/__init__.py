"""The Django app that sends users' texts or a corpus to several servers, and merges their annotations by vote."""
