"""Connections to addresses that members enter, which must not lead into our own network.

A name is resolved once and the socket goes to the address that was checked, so the name cannot
change its answer in between. No error here quotes an address: a URL can be a credential.
"""

import re
import socket
import ssl
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from email.message import Message
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from ipaddress import IPv4Address, IPv6Address, ip_address
from typing import NamedTuple
from urllib.parse import urlsplit

from django.conf import settings

from memoryadmin.core.errors import Refused
from memoryadmin.core.networks import PRIVATE, is_public_or_in

TIMEOUT_SECONDS = 10.0
MAX_ANSWER_BYTES = 1024


class Unreachable(Exception):
    """No answer came, though one may later."""


class Answer(NamedTuple):
    status: int
    headers: Message
    body: bytes


def is_permitted(address: IPv4Address | IPv6Address) -> bool:
    return is_public_or_in(settings.ALLOWED_NETWORKS, address)


def check_url(url: str) -> None:
    """Refuse what can be told without a lookup. Names are judged on each connection."""
    try:
        parts = urlsplit(url)
        host = (parts.hostname or "").encode("idna").decode()
        valid = parts.scheme in ("http", "https") and host and parts.port != 0
    except ValueError:
        valid = False
    if not (valid and re.fullmatch(r"[!-~]+", url)):
        raise Refused("Enter a URL that starts with https:// or http://, in ASCII without spaces.")
    if parts.username is not None:
        raise Refused("The URL cannot have a user name or a password.")
    check_host(host, resolving=False)


def check_host(host: str, *, resolving: bool) -> None:
    """For a client that opens its own sockets, and so may pick any address that the name has."""
    for address in _addresses_of(host) if resolving else [host]:
        with suppress(ValueError):
            if not is_permitted(ip_address(address)):
                raise Refused(PRIVATE)


def permitted_addresses(host: str) -> list[str]:
    permitted = [address for address in _addresses_of(host) if is_permitted(ip_address(address))]
    if not permitted:
        raise Refused(PRIVATE)
    return permitted


def _addresses_of(host: str) -> list[str]:
    try:
        found = socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)
    except OSError:
        raise Unreachable("The host's name could not be resolved.") from None
    return [str(address[0]) for *_, address in found]


def post(
    url: str,
    body: bytes,
    headers: Mapping[str, str],
    *,
    seconds: float | None = None,
    max_bytes: int = MAX_ANSWER_BYTES,
) -> Answer:
    """One request, with no proxy and no redirect. Only the start of the answer's body is read."""
    check_url(url)
    seconds = seconds or TIMEOUT_SECONDS
    parts, deadline = urlsplit(url), time.monotonic() + seconds
    host, target = parts.hostname or "", (parts.path or "/") + (parts.query and f"?{parts.query}")
    tls = ssl.create_default_context() if parts.scheme == "https" else None
    port = parts.port or (443 if tls else 80)
    client = HTTPSConnection(host, port, context=tls) if tls else HTTPConnection(host, port)
    try:
        with _connect(host, port, deadline) as sock, _cut_at(deadline, sock), closing(client):
            sock.settimeout(seconds)
            client.sock = tls.wrap_socket(sock, server_hostname=host) if tls else sock
            client.request("POST", target, body, {"User-Agent": "memoryadmin", **headers})
            with client.getresponse() as response:
                start = b""
                with suppress(OSError, HTTPException):  # the status stands, whatever follows it
                    start = response.read(max_bytes)
                return Answer(response.status, response.headers, start)
    except ssl.SSLCertVerificationError:
        raise Unreachable("The host's TLS certificate could not be verified.") from None
    except (OSError, HTTPException):
        if time.monotonic() >= deadline:
            raise Unreachable(f"No answer came within {seconds:g} seconds.") from None
        raise Unreachable("The connection was refused or broke off.") from None


def _connect(host: str, port: int, deadline: float) -> socket.socket:
    addresses = permitted_addresses(host)
    for tried, address in enumerate(addresses):
        # An address that is silent leaves the others their share of the time.
        share = (deadline - time.monotonic()) / (len(addresses) - tried)
        with suppress(OSError):
            return socket.create_connection((address, port), timeout=max(share, 0.01))
    raise ConnectionError


@contextmanager
def _cut_at(deadline: float, sock: socket.socket) -> Iterator[None]:
    """A socket's own timeout starts again with each byte, so a trickle would never meet it."""

    def cut() -> None:
        with suppress(OSError):
            handle.shutdown(socket.SHUT_RDWR)

    with sock.dup() as handle:  # TLS takes the original over
        timer = threading.Timer(deadline - time.monotonic(), cut)
        timer.start()
        try:
            yield
        finally:
            timer.cancel()
            timer.join()
