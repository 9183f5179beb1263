"""`metaserver benchmark`: measures the accuracy, latency and capacity of targets, with no database."""
