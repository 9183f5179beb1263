"""Reads the request id and the API key from a BeCalm callback."""

import base64
from collections.abc import Mapping
from dataclasses import dataclass, field
from urllib.parse import parse_qsl


@dataclass(slots=True)
class CallbackAddress:
    id: str
    request_id: int  # 0 where the id cannot be a request's
    key: str = field(repr=False)

    @classmethod
    def read(cls, query: str, headers: Mapping[str, str]) -> "CallbackAddress":
        parameters = {name.lower(): value.strip() for name, value in parse_qsl(query)}
        id = parameters.get("communicationid", "")
        number = int(id) if id.isascii() and id.isdigit() and len(id) <= 10 and int(id) < 2**31 else 0
        return cls(id, number, parameters.get("apikey") or _read_basic_password(headers.get("Authorization", "")))


def _read_basic_password(authorization: str) -> str:
    scheme, _, credentials = authorization.partition(" ")
    try:
        return base64.b64decode(credentials).decode().partition(":")[2] if scheme.lower() == "basic" else ""
    except ValueError:
        return ""
