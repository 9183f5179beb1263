"""Records a callback that a server sent to the web site instead of the gateway, so that its team can be told."""

from django.http import HttpRequest, HttpResponse, JsonResponse

from challenges.middleware import View
from scheduler.gateway.body_parser import digest
from scheduler.gateway.store import Callback, commit_callbacks
from scheduler.runtime.clock import Stamp
from servers.keys import servers_by_api_key
from textmining.protocols.becalm.callback_address import Address


def stray_callbacks(get_response: View) -> View:
    def middleware(request: HttpRequest) -> HttpResponse:
        address = Address.read(request.META.get("QUERY_STRING", ""), request.headers)
        if not (address.request_id and address.key):
            return get_response(request)
        owners = servers_by_api_key().get(address.key, ())
        callback = Callback(address, owners, request.method or "", False, Stamp.now(), "", digest(b"", "JSON"))
        [error] = commit_callbacks([callback])
        assert error
        return JsonResponse(error.answer(address.id), status=error.status)

    return middleware
