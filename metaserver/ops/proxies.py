"""Middleware that finds the real client address and scheme behind a trusted reverse proxy."""

from contextlib import suppress
from ipaddress import IPv4Address, IPv6Address, ip_address

from django.conf import settings
from django.http import HttpRequest, HttpResponse

from challenges.middleware import View


def _address(text: str) -> IPv4Address | IPv6Address:
    address = ip_address(text.strip())
    return getattr(address, "ipv4_mapped", None) or address


def _is_trusted(peer: str) -> bool:
    try:
        return any(_address(peer) in network for network in settings.TRUSTED_PROXIES)
    except ValueError:
        return False


def real_client(get_response: View) -> View:
    """Set REMOTE_ADDR to the client's address, and remove the forwarding headers so that no library trusts them."""

    def middleware(request: HttpRequest) -> HttpResponse:
        # The proxy wrote the last address; any before it are the client's own claims.
        client = request.META.pop("HTTP_X_FORWARDED_FOR", "").rpartition(",")[2]
        scheme = request.META.pop("HTTP_X_FORWARDED_PROTO", "")
        if _is_trusted(request.META.get("REMOTE_ADDR", "")):
            with suppress(ValueError):
                request.META["REMOTE_ADDR"] = str(_address(client))
            if scheme == "https":
                request.META["wsgi.url_scheme"] = scheme
        return get_response(request)

    return middleware
