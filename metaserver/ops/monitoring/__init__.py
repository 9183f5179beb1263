"""Health checks, Prometheus metrics and logs for the operator."""
