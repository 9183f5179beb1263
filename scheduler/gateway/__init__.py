"""The gateway: the process that serves documents to the servers and receives their callbacks."""
