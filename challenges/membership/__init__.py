"""Teams, their members, and asking to join a challenge."""
