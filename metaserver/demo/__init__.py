"""The demo's sample challenge and servers. Every metric that it shows is really measured."""

from pathlib import Path

SAMPLE_DIR = Path(__file__).resolve().parent / "sample"
SAMPLE_DICTIONARY = SAMPLE_DIR / "dictionary.tsv"
DICTIONARY_VARIABLE = "METASERVER_DEMO_DICTIONARY"
