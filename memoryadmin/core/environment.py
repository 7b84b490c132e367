"""Reads the variables that have a syntax. A mistake stops the start, quoting no password."""

import os
import re
from ipaddress import IPv4Network, IPv6Network, ip_network
from typing import Any
from urllib.parse import unquote, urlsplit

SMTP_PORTS = {"smtp": 25, "smtp+tls": 587, "smtp+ssl": 465}


def variable(name: str, default: str, *, like: str) -> str:
    value = os.environ.get(name, "").strip()
    if value and not re.fullmatch(like, value):
        raise SystemExit(f"{name} must be of the form {like}")
    return value or default


def email_server(url: str) -> dict[str, Any]:
    """The options of Django's SMTP backend, or none if there is no mail server."""
    if not url:
        return {}
    try:
        parts = urlsplit(url)
        port = parts.port or SMTP_PORTS.get(parts.scheme)
        if parts.scheme not in SMTP_PORTS or not parts.hostname or parts.path.strip("/"):
            raise ValueError
    except ValueError:
        raise SystemExit(
            "MEMORYADMIN_EMAIL_URL must look like smtp+tls://user:password@host:587, or start "
            "with smtp:// or smtp+ssl://. Percent-encode any / ? or # in the password."
        ) from None
    return {
        "host": parts.hostname,
        "port": port,
        "username": unquote(parts.username or ""),
        "password": unquote(parts.password or ""),
        "use_tls": parts.scheme == "smtp+tls",
        "use_ssl": parts.scheme == "smtp+ssl",
    }


def allowed_networks(cidrs: str) -> list[IPv4Network | IPv6Network]:
    try:
        return [ip_network(cidr.strip()) for cidr in cidrs.split(",") if cidr.strip()]
    except ValueError as error:
        raise SystemExit(
            f"MEMORYADMIN_ALLOWED_NETWORKS must list ranges such as 10.1.0.0/16: {error}."
        ) from None
