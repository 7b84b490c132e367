import os
from contextlib import closing

from memoryadmin_sdk.server import Server


def portal_link(subject: str, *, tenant: str | None = None, url: str = "", key: str = "") -> str:
    """A link that opens “What the assistant remembers” once, for a person whom you have signed in.

    It takes a privacy key, by default from MEMORYADMIN_PRIVACY_KEY: an agent's key cannot do this.
    """
    url = url or os.environ.get("MEMORYADMIN_URL", "")
    key = key or os.environ.get("MEMORYADMIN_PRIVACY_KEY", "")
    if not (url and key):
        raise RuntimeError("Set MEMORYADMIN_URL and MEMORYADMIN_PRIVACY_KEY.")
    with closing(Server(url, key)) as server:
        return str(server.call("portal-links", {"subject": subject, "tenant": tenant})["url"])
