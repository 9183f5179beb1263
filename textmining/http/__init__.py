"""The HTTP client that calls the teams' servers, and the causes of its failures."""
