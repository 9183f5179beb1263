"""Hides a team's keys and custom parameters in text from its server, which may repeat them."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

# A shorter custom parameter is a common word, such as "large", and not a secret.
MIN_HIDDEN_PARAMETER = 6
_MIN_HIDDEN = 4
# A message may quote only the start of a key.
_RECOGNISED_BY = 12


def find_strings(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from find_strings(each)
    elif isinstance(value, str) and len(value) >= MIN_HIDDEN_PARAMETER:
        yield from (value, json.dumps(value)[1:-1])


def mask_secrets(text: str, secrets: Mapping[str, str]) -> str:
    """Replace each key of `secrets` in the text with its value."""
    present = [secret for secret in secrets if len(secret) >= _MIN_HIDDEN and secret[:_RECOGNISED_BY] in text]
    # Whole secrets are replaced first, because two may have the same start.
    for secret in sorted(present, key=len, reverse=True):
        text = text.replace(secret, secrets[secret])
    for secret in present:
        if len(secret) > _RECOGNISED_BY:
            first, *rests = text.split(secret[:_RECOGNISED_BY])
            text = secrets[secret].join(
                [first, *(_strip_shared_start(secret[_RECOGNISED_BY:], rest) for rest in rests)]
            )
    return text


def _strip_shared_start(tail: str, text: str) -> str:
    """Remove from the start of the text whatever it shares with the start of `tail`."""
    shared = next((index for index, (a, b) in enumerate(zip(tail, text, strict=False)) if a != b), len(tail))
    return text[shared:]
