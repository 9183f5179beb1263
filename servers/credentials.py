"""Checks and encrypts the token and the headers that we send to a server. Nobody can read them back."""

import re
from collections.abc import Mapping
from typing import Any

import msgspec
from cryptography.fernet import InvalidToken
from django.core.exceptions import ValidationError

from common.encryption import build_cipher
from textmining.http.addresses import is_same_origin

MAX_LENGTH = 4096
MAX_HEADERS = 20
_PURPOSE = "server credentials"
_HEADER_NAME = re.compile(r"[A-Za-z0-9_-]{1,100}")
# These decide where a message goes and where it ends.
_OUR_HEADERS = {"host", "content-length", "transfer-encoding", "connection", "upgrade", "expect", "accept-encoding"}


class Credentials(msgspec.Struct):
    url: str = ""  # they go only to this URL's scheme, host and port
    token: str = ""
    headers: dict[str, str] = {}

    def are_for(self, url: str) -> bool:
        return bool(self.url and url) and is_same_origin(self.url, url)


def decrypt(stored: str) -> Credentials | None:
    """Return None if the installation's secret key has changed since they were stored."""
    if not stored:
        return Credentials()
    try:
        return msgspec.json.decode(build_cipher(_PURPOSE).decrypt(stored), type=Credentials)
    except InvalidToken:
        return None


def update(stored: str, values: Mapping[str, Any], url: str, former_url: str) -> str:
    """Return what to store, given any new `token` and `headers` in `values`. A new host drops the old ones."""
    if not (url and former_url and is_same_origin(url, former_url)):
        stored = ""
    if not url or not {"token", "headers"} & values.keys():
        return stored
    old = decrypt(stored) or Credentials()
    token, headers = _clean_token(values.get("token", old.token)), _clean_headers(values.get("headers", old.headers))
    if token and "authorization" in map(str.lower, headers):
        raise ValidationError({"headers": "The token is sent as the header Authorization, so give only one of them."})
    if not (token or headers):
        return ""
    if (token, headers) == (old.token, old.headers):
        return stored
    return build_cipher(_PURPOSE).encrypt(msgspec.json.encode(Credentials(url, token, headers))).decode()


def _is_plain(text: str) -> bool:
    return text.isascii() and text.isprintable() and len(text) <= MAX_LENGTH


def _clean_token(token: str) -> str:
    token = re.sub(r"(?i)^bearer\s+", "", token.strip())
    if not _is_plain(token) or " " in token:
        raise ValidationError({"token": f"A token has up to {MAX_LENGTH:,} ASCII characters, and no space."})
    return token


def _clean_headers(headers: Mapping[str, str]) -> dict[str, str]:
    if len(headers) > MAX_HEADERS:
        raise ValidationError({"headers": f"A server may have {MAX_HEADERS} headers at most."})
    for name, value in headers.items():
        # The messages quote nothing that could be a secret in the wrong place.
        if not _HEADER_NAME.fullmatch(name):
            raise ValidationError({"headers": "A header's name has only letters, digits, - and _."})
        if name.lower() in _OUR_HEADERS:
            raise ValidationError({"headers": f"We set the header {name} ourselves."})
        if not _is_plain(value):
            raise ValidationError(
                {"headers": f"A header's value is one line of up to {MAX_LENGTH:,} ASCII characters."}
            )
    return {name: value.strip() for name, value in headers.items()}
