"""Targets: the servers, models and functions that `check`, `connect` and `benchmark` send texts to.

[client] = build_clients(["bert=transformers:dslim/bert-base-NER"], type_map={"PER": "Person"})
async with client:
    document, seconds = await client.annotate("Marie Curie was born in Warsaw.")
"""

from textmining.targets.client import Client, Prediction, TargetError, get_advice
from textmining.targets.parsing import build_clients

__all__ = ["Client", "Prediction", "TargetError", "build_clients", "get_advice"]
