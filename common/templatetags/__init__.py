"""Template filters that every page can use without loading them."""
