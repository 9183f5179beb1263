"""Merging, weighing and summarising several systems' mentions. Nothing here imports Django."""
