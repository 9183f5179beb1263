"""Turns a workspace's annotations into files to download, or into a task's gold."""
