"""What a task's page offers to teams: its scoring rules and its downloads."""
