"""Walks every route as everyone. The expected permissions are written here, not read from code."""

import re
from types import SimpleNamespace
from urllib.parse import urlsplit

import pytest
from django.db import transaction
from django.test import Client
from django.urls import URLResolver, get_resolver, path

from memoryadmin.accounts.actions import create_project, invite_member
from memoryadmin.accounts.actors import Actor
from memoryadmin.accounts.roles import KeyRole, Role
from memoryadmin.stores.commands.models import StoreReplica
from tests.accounts.people import halfway
from tests.cast import PLANTED, Key, Member
from tests.spans import Run
from tests.suites import cases as suites

ADMINISTRATORS = {"administrator"}
REVIEWERS = {"administrator", "reviewer"}
OPERATORS = {"administrator", "operator", "privacy_officer"}
REPAIRERS = {"administrator", "reviewer", "operator"}
OFFICERS = {"administrator", "privacy_officer"}
MEMBERS = set(Role.values)

PUBLIC = ["healthz", "sign-in", "sign-in/<token>", "sign-out", "join/<token>"]
PUBLIC += ["company/sign-in", "company/callback", "two-factor", "two-factor/set-up"]
SIGNED_IN = ["", "account", "projects", "two-factor/off"]
PAGES = {
    "GET ": MEMBERS,
    "GET /connect": MEMBERS,
    "GET /status": OPERATORS,
    "POST /status": OPERATORS,
    "GET /coverage": MEMBERS,
    "GET /tools": MEMBERS,
    "GET /tools/map": OPERATORS,
    "POST /tools/map": OPERATORS,
    "POST /tool-mappings/<pk>/remove": OPERATORS,
    "POST /store-patterns": OPERATORS,
    "POST /store-patterns/<pk>/remove": OPERATORS,
    "GET /masking": ADMINISTRATORS,
    "POST /masking": ADMINISTRATORS,
    "POST /mask-patterns/<pk>/remove": ADMINISTRATORS,
    "GET /imports": OPERATORS,
    "POST /imports": OPERATORS,
    "GET /memories": MEMBERS,
    "GET /memories/<uid>": MEMBERS,
    "GET /memories/<uid>/lineage": MEMBERS,
    "GET /memories/<uid>/lineage.csv": MEMBERS,
    "GET /subjects/<pk>/knowledge": MEMBERS,
    "GET /search": MEMBERS,
    "GET /decisions": MEMBERS,
    "GET /decisions/<uid>": MEMBERS,
    "GET /threads": MEMBERS,
    "GET /thread": MEMBERS,
    "GET /findings": MEMBERS,
    "GET /findings/<uid>": MEMBERS,
    "POST /findings/<uid>": REPAIRERS,
    "GET /findings/checks": MEMBERS,
    "GET /findings/repairs": MEMBERS,
    "GET /findings/repairs/new": MEMBERS,
    "POST /findings/repairs/new": REPAIRERS,
    "GET /findings/repairs/<uid>": MEMBERS,
    "POST /findings/repairs/<uid>": OPERATORS,
    "POST /findings/repairs/<uid>/withdraw": REPAIRERS,
    "POST /findings/<uid>/retire": REPAIRERS,
    "GET /findings/<uid>/opinion": MEMBERS,
    "POST /findings/<uid>/opinion": REPAIRERS,
    "GET /review/<uid>/opinion": MEMBERS,
    "POST /review/<uid>/opinion": REVIEWERS,
    "GET /decisions/<uid>/replays": MEMBERS,
    "POST /decisions/<uid>/replays": REPAIRERS,
    "GET /language-model": ADMINISTRATORS,
    "POST /language-model": ADMINISTRATORS,
    "POST /language-model/test": ADMINISTRATORS,
    "POST /language-model/remove": ADMINISTRATORS,
    "GET /quality": MEMBERS,
    "GET /outcomes": MEMBERS,
    "GET /outcomes/scales": MEMBERS,
    "POST /outcomes/scales": ADMINISTRATORS,
    "GET /memories/<uid>/outcomes/runs": MEMBERS,
    "GET /writes": MEMBERS,
    "GET /uses": MEMBERS,
    "GET /subjects/options": MEMBERS,
    "GET /health/prices": MEMBERS,
    "POST /health/prices": ADMINISTRATORS,
    "GET /health": MEMBERS,
    "GET /health/empty-searches": MEMBERS,
    "GET /traces": MEMBERS,
    "GET /traces/<otel_id>": MEMBERS,
    "GET /subjects": MEMBERS,
    "GET /subjects/<pk>": MEMBERS,
    "GET /stores": MEMBERS,
    "GET /stores/<pk>": MEMBERS,
    "GET /stores/<pk>/tasks": MEMBERS,
    "GET /stores/systems": MEMBERS,
    "GET /stores/new": ADMINISTRATORS,
    "POST /stores/new": ADMINISTRATORS,
    "POST /stores/<pk>/merge": OPERATORS,
    "POST /stores/<pk>/test": OPERATORS,
    "POST /stores/<pk>/disconnect": ADMINISTRATORS,
    "POST /stores/<pk>/emptied": ADMINISTRATORS,
    "POST /stores/<pk>/inventory": OPERATORS,
    "POST /stores/<pk>/schedule": OPERATORS,
    "GET /stores/inventories/<pk>": MEMBERS,
    "POST /copies/<pk>/retire": OPERATORS,
    "POST /commands/<pk>/attest": OPERATORS,
    "POST /commands/<pk>/withdraw": REPAIRERS,
    "GET /review": MEMBERS,
    "GET /review/<uid>": MEMBERS,
    "POST /review/<uid>/approve": REVIEWERS,
    "POST /review/<uid>/reject": REVIEWERS,
    "POST /review/<uid>/claim": REVIEWERS,
    "POST /memories/<uid>/restore": REPAIRERS,
    "GET /policy": MEMBERS,
    "POST /policy": ADMINISTRATORS,
    "GET /policy/export": MEMBERS,
    "POST /policy/watch": ADMINISTRATORS,
    "GET /retention": MEMBERS,
    "POST /retention": ADMINISTRATORS,
    "POST /retention/<pk>/remove": ADMINISTRATORS,
    "POST /retention-runs/<pk>/confirm": ADMINISTRATORS,
    "POST /retention/own-data": ADMINISTRATORS,
    "POST /memories/<uid>/keep": REPAIRERS,
    "POST /subjects/<pk>/alias": OFFICERS,
    "POST /subjects/<pk>/portal-link": OFFICERS,
    "GET /privacy/holds": OFFICERS,
    "POST /privacy/holds": OFFICERS,
    "POST /privacy/holds/<pk>/release": OFFICERS,
    "GET /privacy/options": OFFICERS,
    "POST /privacy/options": ADMINISTRATORS,
    "POST /privacy/list": OFFICERS,
    "POST /privacy/<uid>/settle": OFFICERS,
    "GET /privacy/<uid>/export": OFFICERS,
    "GET /privacy": OFFICERS,
    "POST /privacy": OFFICERS,
    "GET /privacy/<uid>": OFFICERS,
    "GET /members": ADMINISTRATORS,
    "POST /members": ADMINISTRATORS,
    "POST /members/keep": ADMINISTRATORS,
    "POST /members/<pk>/role": ADMINISTRATORS,
    "POST /members/<pk>/remove": ADMINISTRATORS,
    "POST /invitations/<pk>/withdraw": ADMINISTRATORS,
    "POST /group-roles": ADMINISTRATORS,
    "POST /group-roles/<pk>/remove": ADMINISTRATORS,
    "GET /keys/<pk>/rotate": ADMINISTRATORS,
    "POST /keys/<pk>/rotate": ADMINISTRATORS,
    "GET /keys": ADMINISTRATORS,
    "POST /keys": ADMINISTRATORS,
    "POST /keys/<pk>/revoke": ADMINISTRATORS,
    "GET /notifications": ADMINISTRATORS,
    "POST /notifications": ADMINISTRATORS,
    "POST /channels/<pk>/test": ADMINISTRATORS,
    "POST /channels/<pk>/remove": ADMINISTRATORS,
    "GET /suites": MEMBERS,
    "GET /suites/<uid>": MEMBERS,
    "POST /suites/<uid>/remove": REPAIRERS,
    "GET /suites/cases/new": REPAIRERS,
    "POST /suites/cases/new": REPAIRERS,
    "GET /suites/cases/<uid>": MEMBERS,
    "POST /suites/cases/<uid>": REPAIRERS,
    "POST /suites/cases/<uid>/remove": REPAIRERS,
    "GET /suites/runs/<uid>": MEMBERS,
    "GET /audit": OFFICERS,
    "GET /audit/export": OFFICERS,
}
AGENT_ROUTES = {
    *("v1/traces", "v1/logs", "v1/metrics", "api/v1/gate"),
    *("api/v1/commands/lease", "api/v1/commands/report", "api/v1/commands/farewell"),
    *("api/v1/erasures/check", "api/v1/erasures/missed", "api/v1/tool-mappings/lookup"),
}
PRIVACY_ROUTES = {
    *("GET privacy-requests", "POST privacy-requests", "POST privacy-requests/list"),
    *("GET privacy-requests/<uid>", "GET privacy-requests/<uid>/export", "GET privacy-options"),
    *("POST portal-links", "POST aliases", "POST opt-outs"),
}
PORTAL_DOORS = ["/ask", "/enter/<token>", "/logo", "/requests/<uid>"]
METHODS = ["GET", "POST", "PUT", "PATCH", "DELETE"]


def routes(patterns=None, prefix=""):
    """Each route, with what its view states."""
    for pattern in get_resolver().url_patterns if patterns is None else patterns:
        route = prefix + re.sub(r"<\w+:", "<", str(pattern.pattern))
        if isinstance(pattern, URLResolver):
            yield from routes(pattern.url_patterns, route)
        else:
            view = getattr(pattern.callback, "cls", pattern.callback)
            yield route, getattr(view, "access", None)


def unstated(patterns=None):
    return [route for route, access in routes(patterns) if not access]


@pytest.fixture
def world(project, exporter, api, worker):
    """One row of each kind that a route can name, and a second project."""
    exporter.export(Run("ann").writes("k1", "Likes tea"), Run("bob").writes("k1", "Likes jazz"))
    exporter.export(Run("ann").writes("k2", "Likes tea").calls("refund", {}, "Done"))
    exporter.post("commands/lease", {"store": "other", "copy": "one"})
    context = [{"type": "tool_result", "text": PLANTED}]
    held = exporter.post("gate", {"store": "notes", "content": PLANTED, "context": context})
    request = api.post("privacy-requests", {"type": "deletion", "subject": "bob"})
    worker.sweeps()
    actor = Actor.server(project)
    rule = api.post("retention-rules", {"limit": "age", "amount": 30})["id"]
    run = project.retention_runs.create(rule_id=rule, state="stopped", planned=1, out_of=1)
    ids = {
        "memories": project.memories.first().uid,
        "traces": project.traces.first().otel_id,
        "subjects": project.subjects.first().pk,
        "stores": (store := project.stores.first()).pk,
        "connections": project.connectors.create(store=store, system="sql", settings={}).pk,
        "inventories": project.inventories.create(store=store, is_first=True).pk,
        "copies": StoreReplica.objects.get().pk,
        "commands": project.commands.get(copy=None).pk,
        "review": held["promotion"],
        "promotions": held["promotion"],
        "tool-mappings": api.post("tool-mappings", {"tool": "jot", "does": "write"})["id"],
        "store-patterns": api.post("store-patterns", {"pattern": "u-*", "store": "u"})["id"],
        "mask-patterns": api.post("mask-patterns", {"label": "pin", "regex": "pin[0-9]+"})["id"],
        "retention": rule,
        "retention-rules": rule,
        "retention-runs": run.pk,
        "holds": api.post("holds", {"matter": "Case 1", "subject": "ann"})["id"],
        "new": "deletion",
        "decisions": project.decisions.get().uid,
        "findings": project.findings.get().uid,
        "repairs": project.repairs.create(action="delete", created_by="server").uid,
        "privacy": request["id"],
        "privacy-requests": request["id"],
        "members": project.members.create(user=Member(create_project("X"), "viewer").user).pk,
        "invitations": invite_member(email="new@shop.example", role="viewer", actor=actor)[0].pk,
        "group-roles": api.post("group-roles", {"group": "staff", "role": "viewer"})["id"],
        "keys": Key(project, "agent").row.pk,
        "channels": project.channels.create(name="Ops", kind="email", address="a@shop.example").pk,
    }

    ids["cases"] = ids["suite-cases"] = suites.add(api)["id"]
    ids["runs"] = ids["suite-runs"] = suites.run(api)["id"]
    ids["suites"] = project.suites.get().uid
    ids["requests"] = ids["privacy"]

    def url(route, slug="shop", **other_ids):
        route = route.replace("<project>", slug).replace("<token>", "unknown")
        return "/" + re.sub(r"([\w-]+)/<\w+>", lambda m: f"{m[1]}/{(ids | other_ids)[m[1]]}", route)

    return SimpleNamespace(url=url, elsewhere=create_project("Elsewhere"))


def status(client, method, url):
    """Whatever the request changes is rolled back, so each starts from the same world."""
    with transaction.atomic():
        response = client.generic(method, url, "{}", "application/json")
        transaction.set_rollback(True)
    redirected_to_sign_in = response.get("Location", "").startswith("/sign-in?next=")
    return "sign in" if redirected_to_sign_in else response.status_code


def pages():
    return [route for route, _ in routes() if route.startswith("p/<project>")]


def portal_pages():
    return [(route, access) for route, access in routes() if route.startswith("portal/")]


def api_routes():
    return [(route, access) for route, access in routes() if route.startswith(("api/", "v1/"))]


def visitor(key, subject):
    client = Client()
    link = key.post("portal-links", {"subject": subject})["url"]
    assert client.post(urlsplit(link).path).status_code == 302
    return client


def assert_closed_to(client, world):
    for route in [*pages(), *SIGNED_IN]:
        for method in METHODS:
            assert status(client, method, world.url(route)) in ("sign in", 405), (method, route)


def assert_api_closed_to(client, world):
    for route, stated in api_routes():
        for method in stated:
            assert status(client, method, world.url(route)) == 401, (method, route)


def assert_portal_closed_to(client, world):
    for route, _ in portal_pages():
        if route.removeprefix("portal/<project>") not in PORTAL_DOORS:
            answers = {status(client, method, world.url(route)) for method in METHODS}
            assert answers == {403, 405}, route


def assert_reaches_exactly(role, client, world):
    for route in pages():
        for method in METHODS:
            allowed = PAGES.get(f"{method} {route.removeprefix('p/<project>')}")
            expected = (405,) if allowed is None else (200, 204, 302) if role in allowed else (403,)
            assert status(client, method, world.url(route)) in expected, (method, route)


def assert_finds_nothing(client, world):
    for route in pages():
        for method in METHODS:
            assert status(client, method, world.url(route)) in (404, 405), (method, route)
            if route.count("<") > 1:  # our row, under their own project's address
                assert status(client, method, world.url(route, "elsewhere")) in (404, 405), route


def test_every_route_states_its_permission():
    assert unstated() == []
    assert unstated([path("new", lambda request: None)]) == ["new"]


def test_only_the_listed_routes_are_outside_a_project():
    inside = {*pages(), *dict(api_routes()), *dict(portal_pages())}
    others = {route: access for route, access in routes() if route not in inside}
    assert others.pop("metrics") == "metrics token"
    assert others == dict.fromkeys(PUBLIC, "anyone") | dict.fromkeys(SIGNED_IN, "signed in")


def test_only_a_link_opens_the_portal(project, world):
    for client in (Client(), Member(project, "administrator").client, Key(project, "admin").client):
        assert_portal_closed_to(client, world)


@pytest.mark.slow
def test_a_portal_visitor_reaches_no_page_and_no_api_route(api, world):
    client = visitor(api, "ann")  # unlike a browser, it sends its cookie to every path
    assert status(client, "GET", "/portal/shop") == 200
    assert_closed_to(client, world)
    assert_api_closed_to(client, world)


def test_a_portal_visitor_reaches_nobody_elses_data(project, api, world):
    ann, cy = visitor(api, "ann"), visitor(api, "cy")
    hers = project.memories.filter(subject__external_id="ann").first().uid
    for route, _ in portal_pages():
        url = world.url(route, memories=hers)
        if "/memories/" in route:
            assert {status(ann, method, url) for method in METHODS} & {200, 302}, route
            assert {status(cy, method, url) for method in METHODS} == {404, 405}, route
        assert not re.search(rb"Likes (tea|jazz)|\b(ann|bob)\b", cy.get(url).getvalue()), route
    assert b"Likes tea" in ann.get("/portal/shop/download").getvalue()


def test_a_portal_visitor_reaches_no_other_project(project, world):
    namesake = visitor(Key(world.elsewhere, "privacy"), "ann")
    assert status(namesake, "GET", "/portal/elsewhere") == 200
    assert_portal_closed_to(namesake, world)
    for route, _ in portal_pages():
        if "<uid>" in route:  # our row, under their own project's address
            url = world.url(route, "elsewhere")
            assert {status(namesake, method, url) for method in METHODS} == {404, 405}, route


@pytest.mark.slow
@pytest.mark.parametrize("is_set_up", [True, False])
def test_the_first_factor_alone_reaches_nothing(project, world, settings, is_set_up):
    settings.REQUIRE_TWO_FACTOR = not is_set_up
    client = halfway(Member(project, "administrator").user, is_set_up=is_set_up)
    for route in PUBLIC:  # none of which may finish the sign-in for them
        client.get(world.url(route))
    assert_closed_to(client, world)
    assert_api_closed_to(client, world)
    assert_portal_closed_to(client, world)


@pytest.mark.slow
@pytest.mark.parametrize("role", Role.values)
def test_a_company_member_reaches_exactly_their_groups_pages(api, world, company, role):
    api.post("group-roles", {"group": "team", "role": role})
    client = company.signed_in("kim", groups=["team"])
    assert_reaches_exactly(role, client, world)
    assert_api_closed_to(client, world)
    assert_portal_closed_to(client, world)


@pytest.mark.slow
def test_a_member_of_another_projects_group_finds_nothing(world, company):
    Key(world.elsewhere, "admin").post("group-roles", {"group": "team", "role": "administrator"})
    assert_finds_nothing(company.signed_in("kim", groups=["team"]), world)


@pytest.mark.parametrize(
    "role", [pytest.param(r, marks=() if r == "viewer" else pytest.mark.slow) for r in Role.values]
)
def test_each_role_reaches_exactly_its_pages(project, world, role):
    assert_reaches_exactly(role, Member(project, role).client, world)


@pytest.mark.slow
def test_another_projects_administrator_finds_nothing(world):
    assert_finds_nothing(Member(world.elsewhere, "administrator").client, world)


@pytest.mark.slow
def test_pages_are_closed_to_nobody_and_to_keys(project, world):
    for client in [Client(), *(Key(project, role).client for role in KeyRole.values)]:
        assert_closed_to(client, world)


@pytest.mark.slow
@pytest.mark.parametrize("role", KeyRole.values)
def test_each_key_reaches_exactly_its_routes(project, world, role):
    client = Key(project, role).client
    for route, stated in api_routes():
        for method in METHODS:
            roles = {"agent"} if route in AGENT_ROUTES else {"admin"}
            if f"{method} {route.removeprefix('api/v1/')}" in PRIVACY_ROUTES:
                roles.add("privacy")
            if f"{method} {route}" == "POST api/v1/outcomes":
                roles.add("agent")
            answer = status(client, method, world.url(route))
            if method not in stated:
                assert answer == 405, (method, route)
            else:
                expected = (200, 201, 204, 400, 409) if role in roles else (403,)
                assert answer in expected, (method, route)


@pytest.mark.slow
def test_the_api_is_closed_to_nobody_and_to_signed_in_members(project, world):
    for client in [Client(), *(Member(project, role).client for role in Role.values)]:
        assert_api_closed_to(client, world)


def test_another_projects_key_sees_none_of_our_rows(world):
    key = Key(world.elsewhere, "admin")
    for route, stated in api_routes():
        if "<" in route:
            for method in stated:
                assert status(key.client, method, world.url(route)) == 404, (method, route)
        elif "GET" in stated and not route.endswith(("keys", "audit", "systems", "presets")):
            assert key.client.get(world.url(route)).json().get("results", []) == [], route
    assert [row["id"] for row in key.list("keys")] == [key.row.pk]
    changes = [row["action"] for row in key.list("audit") if "viewed" not in row["action"]]
    assert changes == ["key.created", "project.created"]
    assert key.get("status") == {"spans": 0, "memories": 0, "backlog": 0, "unchecked": 0}
