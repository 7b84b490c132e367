"""Links to this installation, for code that has no request to take the host from."""

from django.conf import settings
from django.utils.encoding import iri_to_uri


def remember_url(url: str) -> None:
    (settings.HOME / "url").write_text(url)


def last_url() -> str:
    noted = settings.HOME / "url"
    return settings.PUBLIC_URL or (noted.read_text() if noted.exists() else "http://127.0.0.1:8000")


def absolute_url(path: str) -> str:
    return last_url() + iri_to_uri(path)
