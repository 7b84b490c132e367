"""Sends every form so that it succeeds, then reloads as a browser would. Nothing happens twice."""

import html
import io
import re
from typing import NamedTuple
from urllib.parse import urljoin

import pytest
from django.contrib import messages
from django.db import connection
from django.test import Client

from memoryadmin.core.environment import allowed_networks, email_server
from tests.accounts.people import PASSWORD, SECRET, code, with_password
from tests.accounts.test_access import routes
from tests.cast import text_of
from tests.dashboard.scene import Scene
from tests.notifications.receivers import Receiver
from tests.replays.scripted import Model


class Sent(NamedTuple):
    """`ids` fill the route's placeholders, in order. `by` is an administrator unless given."""

    ids: tuple
    data: dict
    by: Client | None
    query: str


def sent(*ids, by=None, query="", **data):
    return Sent(ids, data, by, query)


def last_part(link):
    return link.rpartition("/")[2]


POLICY = {"r0-name": "All", "r0-verdict": "hold", "r0-reviewers": 1, "hold_days": 14, "base": 0}
PRICES = {"form-TOTAL_FORMS": 1, "form-INITIAL_FORMS": 0, "currency": "USD"}
PRICES |= {"form-0-model": "small", "form-0-input": 1, "form-0-output": 2}
CASE = {"name": "New", "messages": "user: Hi"}
LIMITS = {"daily_calls": 100, "daily_tokens": 100_000, "answer_tokens": 500}

IN_A_PROJECT = {
    "status": lambda s: sent(by=s.with_failed_job().administrator),
    "tools/map": lambda s: sent(tool="jot", does="write"),
    "tool-mappings/<pk>/remove": lambda s: sent(s.made("tool-mappings", tool="jot", does="write")),
    "store-patterns": lambda s: sent(pattern="user-*", store="users"),
    "store-patterns/<pk>/remove": lambda s: sent(
        s.made("store-patterns", pattern="u-*", store="u")
    ),
    "masking": lambda s: sent(label="pin", regex="pin[0-9]+"),
    "mask-patterns/<pk>/remove": lambda s: sent(
        s.made("mask-patterns", label="pin", regex="pin[0-9]+")
    ),
    "imports": lambda s: sent(files=s.trace_file()),
    "memories/<uid>/restore": lambda s: sent(s.quarantined.uid),
    "memories/<uid>/keep": lambda s: sent(s.memory.uid, pin=""),
    "findings/repairs/new": lambda s: sent(query="subject=ann&action=delete", ticked=s.memory.uid),
    "findings/repairs/<uid>": lambda s: sent(s.repair),
    "findings/repairs/<uid>/withdraw": lambda s: sent(s.repair),
    "findings/<uid>": lambda s: sent(s.conflict, comment="Ann phoned"),
    "findings/<uid>/retire": lambda s: sent(s.conflict, memory=s.api.memory(q="Leeds")["id"]),
    "findings/<uid>/opinion": lambda s: sent(s.with_model().conflict),
    "stores/new": lambda s: sent(query="system=directory", store_name="files", root="/srv/a"),
    "stores/<pk>/merge": lambda s: sent(s.memory.store_id, into=s.connected),
    "stores/<pk>/test": lambda s: sent(s.connected),
    "stores/<pk>/disconnect": lambda s: sent(s.connected),
    "stores/<pk>/emptied": lambda s: sent(s.disconnected),
    "stores/<pk>/inventory": lambda s: sent(s.connected),
    "stores/<pk>/schedule": lambda s: sent(s.connected, hours=6),
    "copies/<pk>/retire": lambda s: sent(s.copy),
    "commands/<pk>/attest": lambda s: sent(s.task),
    "commands/<pk>/withdraw": lambda s: sent(s.task),
    "review/<uid>/approve": lambda s: sent(s.held),
    "review/<uid>/reject": lambda s: sent(s.held),
    "review/<uid>/opinion": lambda s: sent(s.with_model().held),
    "policy": lambda s: sent(**POLICY),
    "policy/watch": lambda s: sent(),
    "retention": lambda s: sent(limit="age", amount=90, action="delete"),
    "retention/<pk>/remove": lambda s: sent(s.rule),
    "retention-runs/<pk>/confirm": lambda s: sent(s.stopped_run),
    "retention/own-data": lambda s: sent(span_days=20, history_days=40),
    "subjects/<pk>/alias": lambda s: sent(s.memory.subject_id, alias="ann@shop.example"),
    "subjects/<pk>/portal-link": lambda s: sent(s.memory.subject_id),
    "privacy": lambda s: sent(subject=s.memory.subject.external_id, type="deletion"),
    "privacy/holds": lambda s: sent(matter="Case 1", subject=s.memory.subject.external_id),
    "privacy/holds/<pk>/release": lambda s: sent(s.made("holds", matter="Case 1", subject="ann")),
    "privacy/options": lambda s: sent(law="ccpa"),
    "privacy/list": lambda s: sent(file=io.BytesIO(b"id\nann\n"), type="access"),
    "privacy/<uid>/settle": lambda s: sent(s.request, do="approve"),
    "members": lambda s: sent(email="new@shop.example", role="viewer"),
    "members/keep": lambda s: sent(kind="key", id=s.leftover),
    "members/<pk>/role": lambda s: sent(s.colleague.row.pk, role="reviewer"),
    "members/<pk>/remove": lambda s: sent(s.colleague.row.pk),
    "invitations/<pk>/withdraw": lambda s: sent(s.invitation["id"]),
    "group-roles": lambda s: sent(**{"mapping-group": "staff", "mapping-role": "viewer"}),
    "group-roles/<pk>/remove": lambda s: sent(s.made("group-roles", group="staff", role="viewer")),
    "keys": lambda s: sent(name="Reports", role="admin"),
    "keys/<pk>/rotate": lambda s: sent(s.exporter.row.pk, overlap_hours=1),
    "keys/<pk>/revoke": lambda s: sent(s.exporter.row.pk),
    "notifications": lambda s: sent(
        name="Ops", kind="webhook", address=s.receiver.url, topics="review"
    ),
    "channels/<pk>/test": lambda s: sent(s.channel),
    "channels/<pk>/remove": lambda s: sent(s.channel),
    "outcomes/scales": lambda s: sent(name="stars", worst=1, best=5),
    "health/prices": lambda s: sent(**PRICES),
    "language-model": lambda s: sent(address=s.model.url, model="small", **LIMITS),
    "language-model/test": lambda s: sent(by=s.with_model().administrator),
    "language-model/remove": lambda s: sent(by=s.with_model().administrator),
    "decisions/<uid>/replays": lambda s: sent(
        s.with_model().decision.decision["id"], memory=s.decision.memory
    ),
    "suites/<uid>/remove": lambda s: sent(s.suite),
    "suites/cases/new": lambda s: sent(suite="support", **CASE),
    "suites/cases/<uid>": lambda s: sent(s.case, **CASE),
    "suites/cases/<uid>/remove": lambda s: sent(s.case),
}
IN_THE_PORTAL = {
    "ask": lambda s: sent(by=s.known_by_email(), email="ann@shop.example"),
    "enter/<token>": lambda s: sent(last_part(s.portal_link), by=Client()),
    "new/<type>": lambda s: sent("access", by=s.visitor),
    "memories/<uid>/correct": lambda s: sent(s.memory.uid, by=s.visitor, text="Likes coffee"),
    "memories/<uid>/remove": lambda s: sent(s.memory.uid, by=s.visitor),
    "memories/<uid>/still-true": lambda s: sent(s.memory.uid, by=s.visitor),
    "remembering": lambda s: sent(by=s.visitor, stop=""),
    "leave": lambda s: sent(by=s.visitor),
}
OUTSIDE = {
    "sign-in": lambda s: sent(
        by=Client(), username=with_password(s.colleague.user).email, password=PASSWORD
    ),
    "sign-out": lambda s: sent(),
    "join/<token>": lambda s: sent(
        last_part(s.invitation["url"]), by=Client(), new_password=PASSWORD
    ),
    "two-factor": lambda s: sent(by=s.halfway, code=code()),
    "two-factor/set-up": lambda s: sent(by=s.owner, secret=SECRET, code=code()),
    "two-factor/off": lambda s: sent(by=s.with_second_factor(code())),
    "account": lambda s: sent(by=s.owner, email="me@shop.example", new_password=PASSWORD),
    "projects": lambda s: sent(by=s.owner, name="Another"),
}
FORMS = {
    **{f"p/<project>/{route}": form for route, form in IN_A_PROJECT.items()},
    **{f"portal/<project>/{route}": form for route, form in IN_THE_PORTAL.items()},
    **OUTSIDE,
}
NOT_FORMS = {
    "p/<project>/review/<uid>/claim",  # htmx sends it in the background, and shows no page for it
    *("", "healthz", "metrics", "sign-in/<token>", "company/sign-in", "company/callback"),
}


@pytest.fixture
def scene(project, settings):
    settings.ALLOWED_NETWORKS = allowed_networks("127.0.0.1/32")
    settings.ALLOWED_PATHS = ["/srv"]
    settings.EMAIL_SERVER = email_server("smtp://mail.example")  # tests keep mail in memory
    with Model() as model, Receiver() as receiver:
        yield Scene(project, model, receiver)


def takes_post(route, access):
    """A portal page says so itself. Outside a project, any route might."""
    if route.startswith("portal/"):
        return Client().post(address_of(route, [])).status_code != 405
    return "POST" in access if isinstance(access, dict) else True


def address_of(route, ids):
    parts, ids = route.replace("<project>", "shop").split("/"), iter(ids)
    unknown = "00000000-0000-0000-0000-000000000000"
    return "/" + "/".join(str(next(ids, unknown)) if "<" in part else part for part in parts)


def tables():
    """Each table's rows. Of sessions only the keys count, since showing a secret empties one."""
    found = {}
    with connection.cursor() as cursor:
        for table in connection.introspection.table_names():
            columns = "session_key" if table == "django_session" else "*"
            cursor.execute(f'SELECT {columns} FROM "{table}"')
            found[table] = sorted(map(repr, cursor.fetchall()))
    return found


def changed_since(before):
    return [table for table, rows in tables().items() if rows != before[table]]


def page_after(response):
    while response.status_code in (302, 303):
        response = response.client.get(urljoin(response.wsgi_request.path, response.url))
    return response


def confirmation_in(response):
    """The hidden fields and the button of the form that confirms a preview, if the page has one."""
    for form in response.text.split("<form")[1:]:
        if button := re.search(r'name="previewed" value="(\w+)"', form):
            hidden = re.findall(r'<input type="hidden" name="([^"]+)" value="([^"]*)"', form)
            return {name: html.unescape(value) for name, value in hidden} | {"previewed": button[1]}
    return {}


def test_every_route_that_takes_a_form_is_tried(project):
    pages = [(r, access) for r, access in routes() if not r.startswith(("api/", "v1/"))]
    assert {r for r, access in pages if takes_post(r, access)} - NOT_FORMS == FORMS.keys()


@pytest.mark.parametrize("route", FORMS)
def test_a_reload_repeats_nothing(scene, route):
    ids, data, client, query = FORMS[route](scene)
    client, address = client or scene.administrator, f"{address_of(route, ids)}?{query}"

    def post():
        return client.post(address, data)

    before, answer = tables(), post()
    if not changed_since(before) and (confirmation := confirmation_in(page_after(answer))):
        data = {k: v for k, v in data.items() if not isinstance(v, io.IOBase)} | confirmation
        before, answer = tables(), post()
    told = messages.get_messages(answer.wsgi_request)
    assert [str(each) for each in told if each.level == messages.ERROR] == []
    assert changed_since(before), f"The form did nothing: {text_of(answer.text)}"

    # A reload repeats the last request: the form itself, unless that was answered by a redirect.
    shown = page_after(answer)
    assert shown.status_code == 200
    before = tables()
    again = post() if shown is answer else client.get(shown.wsgi_request.get_full_path())

    assert (again.status_code, changed_since(before)) == (200, [])
    assert shown is not answer, "It must redirect, or the browser offers to send the form again."
