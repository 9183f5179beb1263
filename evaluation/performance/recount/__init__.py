"""Making an entry's caches again from the rows, while traffic goes on."""
