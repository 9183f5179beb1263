"""An example plug-in for the annotation metaserver. Each module adds one thing, and `pyproject.toml` lists them."""
