"""Unscored requests that a team starts to test its server: Pings, and requests that are sent again."""
