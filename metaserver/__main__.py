"""Runs the `metaserver` command for `python -m metaserver`."""

from metaserver.cli import main

if __name__ == "__main__":
    main(prog_name="metaserver")
