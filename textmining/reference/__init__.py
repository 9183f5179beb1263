"""The reference server: a working annotation server for demos and tests, which can fail on purpose."""
