"""Forms for accounts and teams."""
