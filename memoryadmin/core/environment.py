"""Reads the variables that have a syntax. A mistake stops the start, quoting no password."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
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


def allowed_networks(
    cidrs: str, variable: str = "MEMORYADMIN_ALLOWED_NETWORKS"
) -> list[IPv4Network | IPv6Network]:
    try:
        return [ip_network(cidr.strip()) for cidr in cidrs.split(",") if cidr.strip()]
    except ValueError as error:
        raise SystemExit(f"{variable} must list ranges such as 10.1.0.0/16: {error}.") from None


def is_on(environment: Mapping[str, str], variable: str) -> bool:
    """A misspelt value must not quietly leave a protection off."""
    value = environment.get(variable, "").strip().lower()
    if value not in ("", "0", "false", "1", "true"):
        raise SystemExit(f"{variable} must be true or false.")
    return value in ("1", "true")


@dataclass(frozen=True)
class IdentityProvider:
    issuer: str
    client_id: str
    client_secret: str = field(repr=False)
    name: str
    scopes: str
    groups_claim: str
    session_hours: int
    trusts_email: bool
    is_only_way: bool


def identity_provider(environment: Mapping[str, str]) -> IdentityProvider | None:
    def read(name: str, default: str = "") -> str:
        return environment.get(f"MEMORYADMIN_OIDC_{name}", "").strip() or default

    is_only_way = is_on(environment, "MEMORYADMIN_OIDC_ONLY")
    if not (read("ISSUER") or read("CLIENT_ID") or is_only_way):
        return None
    if not re.fullmatch(
        r"(https://[^\s/]+|http://(localhost|127\.0\.0\.1):\d+)(/\S*)?", read("ISSUER")
    ):
        raise SystemExit("MEMORYADMIN_OIDC_ISSUER must be the provider's https:// address.")
    if not read("CLIENT_ID"):
        raise SystemExit("MEMORYADMIN_OIDC_CLIENT_ID must be the id that the provider gave you.")
    hours = read("SESSION_HOURS", "8")
    if not (hours.isdecimal() and 1 <= int(hours) <= 720):
        raise SystemExit("MEMORYADMIN_OIDC_SESSION_HOURS must be a whole number from 1 to 720.")
    scopes = ["openid", "email", *read("SCOPES", "profile").replace(",", " ").split()]
    return IdentityProvider(
        issuer=read("ISSUER"),
        client_id=read("CLIENT_ID"),
        client_secret=read("CLIENT_SECRET"),
        name=read("NAME", "your company"),
        scopes=" ".join(dict.fromkeys(scopes)),
        groups_claim=read("GROUPS_CLAIM", "groups"),
        session_hours=int(hours),
        trusts_email=is_on(environment, "MEMORYADMIN_OIDC_TRUST_EMAIL"),
        is_only_way=is_only_way,
    )
