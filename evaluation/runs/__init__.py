"""Takes uploaded runs, scores them in the background and ranks them."""
