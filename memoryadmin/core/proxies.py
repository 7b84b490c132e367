"""Takes a request's scheme and client address from a proxy, if it is one of ours."""

import re
from ipaddress import IPv4Address, IPv6Address, ip_address

from django.conf import settings
from django.http import HttpRequest, HttpResponse

from memoryadmin.core.middleware import Handler


def behind_proxy(get_response: Handler) -> Handler:
    def middleware(request: HttpRequest) -> HttpResponse:
        meta = request.META
        peer = parsed_address(meta.get("REMOTE_ADDR", ""))
        scheme, hops = meta.get("HTTP_X_FORWARDED_PROTO", ""), meta.get("HTTP_X_FORWARDED_FOR", "")
        is_ours = _is_trusted(peer)
        # Always set, because gunicorn believes any local process that claims https.
        is_https = is_ours and scheme.rpartition(",")[2].strip().lower() == "https"
        meta["wsgi.url_scheme"] = "https" if is_https else "http"
        if is_ours:
            meta["REMOTE_ADDR"] = str(_client(hops) or peer)
        if (scheme or hops) and not (is_ours and scheme) and _needs_https(request):
            # A redirect to https would come back through the same proxy for ever.
            advice = (
                f"The proxy at {peer} must send X-Forwarded-Proto, and be listed in "
                "MEMORYADMIN_TRUSTED_PROXIES."
            )
            return HttpResponse(advice, "text/plain", status=400)
        return get_response(request)

    return middleware


def parsed_address(text: str) -> IPv4Address | IPv6Address | None:
    """Some load balancers append the client's port."""
    with_port = re.fullmatch(r"\[(.+)\](?::\d+)?|([\d.]+):\d+", text.strip())
    try:
        address = ip_address(with_port[1] or with_port[2] if with_port else text.strip())
    except ValueError:
        return None
    return (isinstance(address, IPv6Address) and address.ipv4_mapped) or address


def _client(hops: str) -> IPv4Address | IPv6Address | None:
    """Each proxy appends whom it heard from. Anyone can forge what precedes the last stranger."""
    for hop in reversed(hops.split(",")):
        if not _is_trusted(address := parsed_address(hop)):
            break
    return address


def _is_trusted(address: IPv4Address | IPv6Address | None) -> bool:
    return address is not None and any(address in each for each in settings.TRUSTED_PROXIES)


def _needs_https(request: HttpRequest) -> bool:
    path = request.path.lstrip("/")
    exempt = settings.SECURE_REDIRECT_EXEMPT
    return settings.SECURE_SSL_REDIRECT and not any(re.search(each, path) for each in exempt)
