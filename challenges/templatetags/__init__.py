"""Template tags that every page can use without loading them."""
