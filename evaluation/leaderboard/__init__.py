"""The results of live servers: the leaderboard, the organizers' overview, the server directory and their files."""
