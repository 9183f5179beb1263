"""Makes a silver corpus, by sending a corpus to several servers and merging their annotations."""
