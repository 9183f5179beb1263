"""The pages of dashboards, leaderboards, tasks, runs, rankings and trials."""
