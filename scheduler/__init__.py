"""Plans requests, sends them to the servers, receives the responses, and stores what happened."""
