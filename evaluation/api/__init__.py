"""The REST API of metrics, leaderboards, runs, error reports, task downloads and trials."""
