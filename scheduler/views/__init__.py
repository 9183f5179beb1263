"""The pages for requests, incidents, Pings and queues."""
