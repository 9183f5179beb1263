"""What teams get of a task: its page and its downloads."""
