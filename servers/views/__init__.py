"""The pages for servers."""
