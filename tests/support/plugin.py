"""Installs the example plug-in into a folder, without a network."""

import subprocess
import sys
from pathlib import Path

EXAMPLE = Path(__file__).parents[2] / "examples" / "plugin"


def install_example(target):
    """Return `target`. A process finds the plug-in if that folder is on its import path."""
    options = ["--quiet", "--offline", "--no-cache", "--no-deps", "--python", sys.executable, "--target", target]
    subprocess.run([sys.executable, "-m", "uv", "pip", "install", *options, EXAMPLE], check=True)
    return target
