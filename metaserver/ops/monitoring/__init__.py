"""What an operator watches: health, Prometheus metrics and logs."""
