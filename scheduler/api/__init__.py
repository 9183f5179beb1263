"""The REST API for requests, incidents, Pings and queues."""
