"""The dispatcher: the process that sends requests and health checks to the servers."""
