"""The home page, and the pages for accounts and teams."""
