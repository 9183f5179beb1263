"""A server to download for each direct protocol. Each stands alone, and imports nothing of ours."""
