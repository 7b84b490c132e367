"""Each page's own links and forms, with one value spoiled. No task runs, so nothing is sent."""

import copy
import re
from html.parser import HTMLParser
from random import Random
from urllib.parse import parse_qsl, urlencode, urljoin, urlsplit

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import transaction
from django.http import QueryDict
from django.urls import resolve

from tests.accounts.test_access import routes, world  # noqa: F401
from tests.fuzz.hostile import SCALE, SEED, TEXTS, damaged

TRIES = round(SCALE)  # of each field of each form
ALWAYS = ["a\0b", "9" * 30, "²", "0001-01-01T00:00:00+23:59"]
FILES = [
    b"subject,type\nann,deletion\n",
    b'{"rules": []}',
    b'{"resourceSpans": []}',
    b"\x89PNG\r\n",
]
# A page that takes an address is only ever shown.
LEFT_OUT = ("/sign-out", "/notifications", "/stores/new", "/language-model")


class Forms(HTMLParser):
    """The requests that a page offers, as method, path and values. An upload's value is None."""

    def __init__(self, url, markup):
        super().__init__()
        self.url, self.found, self._values, self._select = url, [], {}, None
        self.feed(markup)

    def handle_starttag(self, tag, attributes):
        given = dict(attributes)
        name, value = given.get("name"), given.get("value") or ""
        if tag == "a" and (given.get("href") or "").startswith(("/p/", "/portal/", "?")):
            self.found.append(("GET", urljoin(self.url, given["href"]), {}))
        elif tag == "form":
            self._values, self._method = {}, (given.get("method") or "GET").upper()
            self._action = urljoin(self.url, given.get("action") or "")
            self.found.append((self._method, self._action, self._values))
        elif tag == "button" and name and self._values:
            self.found.append((self._method, self._action, self._values | {name: value}))
        elif tag == "select":
            self._select = name
        elif tag == "option" and self._select:
            self._values.setdefault(self._select, value)
        elif tag in ("input", "textarea") and name and name != "csrfmiddlewaretoken":
            filler = {"email": "a@shop.example", "number": "3"}.get(given.get("type"), "ann")
            value = value or (filler if "required" in given else "")
            self._values.setdefault(name, None if given.get("type") == "file" else value)


@pytest.fixture
def asked_for(monkeypatch):
    """The names that views look for, since not all are in a form."""
    names = set()
    for method in ("__getitem__", "__contains__", "getlist"):

        def spy(values, name, *more, original=getattr(QueryDict, method), **options):  # noqa: B008
            names.add(name)
            return original(values, name, *more, **options)

        monkeypatch.setattr(QueryDict, method, spy)
    return names


def send(client, method, path, query, form):
    address = f"{path}?{urlencode(query, errors='surrogatepass')}"
    cookies = copy.deepcopy(client.cookies)  # a new session's row is rolled back with the rest
    with transaction.atomic():
        if method == "GET":
            answer = client.get(address)
        elif any(isinstance(value, SimpleUploadedFile) for value in form.values()):
            answer = client.post(address, {k: v for k, v in form.items() if v is not None})
        else:
            body = urlencode({k: v or "" for k, v in form.items()}, errors="surrogatepass")
            answer = client.post(address, body, "application/x-www-form-urlencoded")
        text = answer.getvalue().decode(errors="replace")
        transaction.set_rollback(True)
    client.cookies = cookies
    assert answer.status_code < 500
    assert not answer.get("Location", "").startswith("/sign-in?next=")
    return text


def offered(client, starts):
    """One request of each shape that can be reached from `starts`."""
    waiting, shapes = [(method, url, {}) for method, url in starts], {}
    for method, url, values in waiting:
        path, query = urlsplit(url).path, dict(parse_qsl(urlsplit(url).query, True))
        query, form = (query | values, {}) if method == "GET" else (query, values)
        shape = (method, resolve(path).route, *query, *list(form)[:12], *list(form)[-1:])
        if shape not in shapes and not (method == "POST" and path.endswith(LEFT_OUT)):
            shapes[shape] = (method, path, query, form)
            if method == "GET" or form:
                waiting += Forms(url, send(client, *shapes[shape])).found
    return shapes.values()


@pytest.mark.fuzz
def test_no_value_in_a_query_or_a_form_gives_a_server_error(
    faults,
    world,  # noqa: F811
    administrator,
    api,
    asked_for,
    settings,
):
    settings.OIDC = None  # or signing in would ask a provider
    client, chance, tried = administrator.client, Random(SEED), set()
    client.post(api.post("portal-links", {"subject": "ann"})["url"])
    pages = [route for route, _ in routes() if not re.match("api/|v1/|portal.*requests", route)]
    starts = [(method, world.url(route)) for route in pages for method in ("GET", "POST")]

    for method, path, query, form in offered(client, starts):
        asked_for.clear()
        send(client, method, path, query, form)
        names = sorted({*asked_for, *query, *form} - {"csrfmiddlewaretoken"})
        for name in chance.sample(names, min(len(names), 20)):
            place = (method, resolve(path).route, name)
            count = TRIES // 3 if place in tried else TRIES
            values = ALWAYS * (place not in tried) + chance.sample(TEXTS, min(len(TEXTS), count))
            tried.add(place)
            for value in values:
                if form.get(name, "") is None:
                    value = SimpleUploadedFile("a.csv", damaged(chance.choice(FILES), chance))
                in_form = method == "POST" and name not in query
                spoiled = (
                    (query, form | {name: value}) if in_form else (query | {name: value}, form)
                )
                with faults.trying((method, path, name, value)):
                    send(client, method, path, *spoiled)
    faults.assert_none()
