"""What the dashboards show: each server's state, warnings, charts and the metaserver's own health."""
