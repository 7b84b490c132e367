"""Opens every page of a server that was started with `--demo`, one after another."""

import re
import sqlite3
from contextlib import closing
from urllib.parse import urlsplit

from django.template.loader import render_to_string
from django.urls import resolve

from memoryadmin.demo.incidents import REFUNDED_ORDER
from tests.accounts.people import PASSWORD, code
from tests.accounts.test_access import routes
from tests.running import eventually
from tests.suites.cases import MOVING

NOT_PAGES = re.compile(
    r"^(api/|v1/|company/|healthz|metrics|sign-out|sign-in/|two-factor/off|$)"
    r"|(subjects/options|/opinion|/replays|export|\.csv|logo|download|still-true|remembering|leave)$"
)
QUERIES = {
    "search": ["", f"?q={REFUNDED_ORDER}"],
    "thread": ["?id={thread}"],
    "review": ["", "?decided=1"],
    "findings/repairs/new": ["?memory={memories}"],
}
# What a server in good health cannot be made to show.
MISHAPS = ["500.html", "503.html", "accounts/throttled.html", "accounts/refused.html"]
UNBROKEN = "a_long_name_with_no_space_in_it" * 2


def page_routes():
    return {
        route
        for route, access in routes()
        if not NOT_PAGES.search(route) and (isinstance(access, str) or "GET" in access)
    }


class Tour:
    """Each walk yields a page's name while the browser shows that page."""

    def __init__(self, page, url, api):
        self.page, self.url, self.api = page, url, api
        self.routes_seen, self.refusals = set(), set()

    def everywhere(self, directory):
        ids = self.add_what_the_demo_lacks(directory)
        yield from self.project("default", {})
        yield from self.project("demo", ids)
        yield from self.portal(ids)
        yield from self.account()

    def add_what_the_demo_lacks(self, directory):
        """Returns an id for each word that comes before one in a route."""
        with closing(sqlite3.connect(file := directory / "notes.db")) as notes, notes:
            notes.execute("CREATE TABLE notes (id TEXT PRIMARY KEY, user_id, content)")
            notes.execute("INSERT INTO notes VALUES ('a', ?, ?)", [UNBROKEN, UNBROKEN * 3])
        table = {"path": str(file), "table": "notes"}
        self.post("connections", name=UNBROKEN, system="sql", settings=table)
        self.post("tool-mappings", tool=UNBROKEN, does="write")
        self.post("store-patterns", pattern="user-*", store="users")
        self.post("mask-patterns", label="pin", regex="pin[0-9]+")
        self.post("retention-rules", limit="age", amount=30)
        self.post("group-roles", group=UNBROKEN, role="viewer")
        self.post("invitations", email=f"{UNBROKEN}@shop.example", role="viewer")
        self.post("holds", matter=UNBROKEN, subject=UNBROKEN)
        self.post(
            "channels", name=UNBROKEN, kind="email", address="a@shop.example", topics=["review"]
        )
        eventually(lambda: self.rows("inventories") and not self.get("status")["backlog"], 180)

        refund = self.rows("decisions", q=REFUNDED_ORDER, name="issue_refund")[0]
        memory = self.rows("memories", q="goodwill code")[0]
        spare = self.rows("memories", store="support", state="active", scope="user")[0]
        return {
            "thread": self.get(f"traces/{refund['trace_id']}")["thread"],
            "decisions": refund["id"],
            "traces": refund["trace_id"],
            "memories": memory["id"],
            "subjects": self.rows("subjects")[0]["id"],
            "stores": self.rows("stores")[0]["id"],
            "inventories": self.rows("inventories")[0]["id"],
            "findings": self.rows("findings")[0]["id"],
            "review": self.rows("promotions", state="pending")[0]["id"],
            "repairs": self.post("repairs", action="quarantine", memories=[spare["id"]])["id"],
            "privacy": self.post("privacy-requests", type="access", subject=UNBROKEN)["id"],
            **self.add_a_suite(),
            "keys": self.rows("keys")[0]["id"],
            "person": spare["subject"],
        }

    def add_a_suite(self):
        case = self.post("suite-cases", suite="moves", **MOVING)
        results = [{"case": MOVING["name"], "memories": [UNBROKEN]}]
        run = self.post("suite-runs", suite="moves", release="1.0", results=results)
        return {"suites": self.rows("suites")[0]["id"], "cases": case["id"], "runs": run["id"]}

    def project(self, slug, ids):
        """With no ids, only the pages that are about no one row."""
        for route in sorted(page_routes()):
            if route.startswith("p/"):
                path = re.sub(r"([\w-]+)/<\w+>", r"\1/{\1}", route.replace("<project>", slug))
                for query in QUERIES.get(route.removeprefix("p/<project>/"), [""]):
                    if ids or "{" not in path + query:
                        yield self.open(f"/{path}{query}".format_map(ids))
        if ids:
            self.open(f"/p/{slug}/traces")
            yield self.press("Next")

    def portal(self, ids):
        yield self.open("/portal/demo/ask")
        for person in ("a-stranger", ids["person"]):
            link = urlsplit(self.post("portal-links", subject=person)["url"]).path
            yield self.open(link)
            yield self.press("Continue")
        yield self.press("Edit")
        self.open("/portal/demo")
        yield self.press("Remove")
        for type in ("access", "restriction", "deletion"):
            yield self.open(f"/portal/demo/new/{type}")
        yield self.press("Yes, delete everything")
        yield self.open(link, 410)

    def account(self):
        yield self.open("/projects")
        yield self.open("/account")
        yield self.open("/nowhere", 404)
        for template in MISHAPS:
            body = render_to_string(template, {"minutes": 5, "reason": "The provider said no."})
            self.page.route(
                "**/mishap",
                lambda route, _, body=body: route.fulfill(body=body, content_type="text/html"),
                times=1,
            )
            self.page.goto(f"{self.url}/mishap")
            yield template

        self.page.context.clear_cookies()
        email = "a.newcomer.with.a.long.address@shop.example"
        yield self.open(urlsplit(self.post("invitations", email=email, role="viewer")["url"]).path)
        self.page.get_by_label("New password").fill(PASSWORD)
        yield self.press("Accept the invitation")
        yield self.open("/p/demo/keys", 403)
        yield self.open("/two-factor/set-up")
        secret = self.page.locator("#secret").inner_text()
        self.page.get_by_label("Code", exact=True).fill(code(secret=secret))
        yield self.press("Turn on")

        self.page.context.clear_cookies()
        yield self.open("/sign-in")
        for password in ("wrong", PASSWORD):
            self.page.get_by_label("Email").fill(email)
            self.page.get_by_label("Password").fill(password)
            yield self.press("Sign in")
        self.page.context.clear_cookies()
        self.page.get_by_label("Code").fill("0")
        yield self.press("Continue", 403)

    def open(self, address, status=200):
        return self._arrived(self.page.goto(self.url + address), status)

    def press(self, name, status=200):
        controls = self.page.get_by_role("button", name=name)
        with self.page.expect_navigation() as arrival:
            controls.or_(self.page.get_by_role("link", name=name)).first.click()
        return f"{self._arrived(arrival.value, status)} after {name}"

    def _arrived(self, response, status):
        assert response.status == status, response.url
        if status == 200:
            route = resolve(urlsplit(response.url).path).route
            self.routes_seen.add(re.sub(r"<\w+:", "<", route))
        else:
            self.refusals.add(response.url)
        return response.url.removeprefix(self.url)

    def get(self, route, **query):
        return self.api.get(f"/api/v1/{route}", params=query).raise_for_status().json()

    def rows(self, route, **query):
        return self.get(route, **query)["results"]

    def post(self, route, **body):
        response = self.api.post(f"/api/v1/{route}", json=body)
        assert response.is_success, response.text
        return response.json()
