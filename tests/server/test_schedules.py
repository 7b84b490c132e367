"""What happens as days pass: a real server, worker and beat, a real agent, and real email."""

import re
import sys
from datetime import UTC, datetime, timedelta

import httpx
import pytest

from tests.cast import Agent
from tests.notifications.smtp_server import SmtpServer
from tests.running import RunningServer, eventually
from tests.server import moved_clock

pytestmark = pytest.mark.slow

OFFICER, ANN = "officer@shop.example", "ann@home.example"
MINUTE, HOUR, DAY = timedelta(minutes=1), timedelta(hours=1), timedelta(days=1)


class Installation:
    def __init__(self, server, smtp, agent, api):
        self.server, self.smtp, self.agent, self._api = server, smtp, agent, api

    def get(self, route):
        return self._api.get(f"/api/v1/{route}").raise_for_status().json()

    def post(self, route, **body):
        answer = self._api.post(f"/api/v1/{route}", json=body).raise_for_status()
        return answer.content and answer.json()

    @property
    def now(self):
        seconds = float((self.server.home / moved_clock.AHEAD).read_text())
        return datetime.now(UTC) + timedelta(seconds=seconds)

    def move_to(self, moment):
        draft = self.server.home / "draft"
        draft.write_text(str((moment - datetime.now(UTC)).total_seconds()))
        draft.replace(self.server.home / moved_clock.AHEAD)

    def notices(self, request):
        return [text for text in self.smtp.texts_to(OFFICER) if request["id"] in text]

    def sweeps(self):
        """Waits until the worker has sent a notice about a request that was late from the start."""
        late = self.post(
            "privacy-requests",
            type="restriction",
            subject=f"clock-{self.now.timestamp()}",
            identity="unverified",
            received_on=str(self.now.date() - 60 * DAY),
        )
        eventually(lambda: any("was due" in text for text in self.notices(late)))


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    directory = tmp_path_factory.mktemp("schedules")
    program = sys.executable, "-P", moved_clock.__file__
    with (
        SmtpServer("smtp+tls", directory) as smtp,
        RunningServer(directory / "home", program, migrated=True) as server,
    ):
        (server.home / moved_clock.AHEAD).write_text("0")
        server.environment |= {
            "MEMORYADMIN_EMAIL_URL": smtp.url(),
            "MEMORYADMIN_EMAIL_FROM": "Memory <memory@shop.example>",
            "SSL_CERT_FILE": str(smtp.certificate),
        }
        key = server.key("admin")
        server.start("--workers", "1")
        agent = Agent(
            server.url, server.printed["MEMORYADMIN_KEY"], directory / "agent", interval=0.3
        )
        with server.client(key) as api:
            shop = Installation(server, smtp, agent, api)
            shop.post("channels", name="Officer", kind="email", address=OFFICER, topics=["privacy"])
            yield shop
        agent.close()


def test_an_emailed_link_opens_the_portal_once(shop):
    shop.agent.hears("cy", "Likes gin")
    shop.agent.hears("ann", "Likes tea")
    eventually(lambda: shop.get("memories?subject=ann")["results"])
    shop.post("aliases", subject="ann", alias=ANN)

    def submit(browser, url, **form):
        token = re.search(r'name="csrfmiddlewaretoken" value="(\w+)"', browser.get(url).text)[1]
        return browser.post(url, data={"csrfmiddlewaretoken": token, **form})

    with httpx.Client(follow_redirects=True, timeout=60) as browser:
        for address in ("nobody@home.example", ANN):
            submit(browser, f"{shop.server.url}/portal/default/ask", email=address)
        [mail] = eventually(lambda: shop.smtp.texts_to(ANN))
        link = re.search(r"http\S+", mail)[0]
        page = submit(browser, link).text

        assert ("Likes tea" in page, "Likes gin" in page) == (True, False)
        assert browser.get(link).status_code == 410
    assert shop.smtp.texts_to("nobody@home.example") == []
    assert link.rpartition("/")[2] not in shop.server.output


def test_an_erasure_is_checked_after_a_minute_an_hour_and_each_day(shop):
    agent = shop.agent
    agent.hears("bob", "Keeps a canary")
    agent.hears("bobby", "Keeps a canary")
    request = shop.post("privacy-requests", type="deletion", subject="bob")

    def state():
        return shop.get(f"privacy-requests/{request['id']}")

    last = datetime.fromisoformat(eventually(lambda: state()["completed_at"]))
    for count, pause in enumerate([MINUTE, HOUR, DAY, DAY], 1):
        agent.bare_store.put(("memories", "bob"), "restored", {"content": "Keeps a canary"})
        if pause > MINUTE:
            shop.move_to(last + pause - 10 * MINUTE)
            shop.sweeps()
            assert agent.holds("bob") == ["Keeps a canary"]

        shop.move_to(last + pause)

        eventually(lambda count=count: len(shop.notices(request)) == count)
        assert (state()["returned"], agent.holds("bob")) == (count, [])
        last = shop.now
    assert all("deleted again: 1" in text for text in shop.notices(request))
    assert agent.holds("bobby") == ["Keeps a canary"]


def test_notices_come_a_week_and_a_day_before_the_due_date_and_after_it(shop):
    request = shop.post("privacy-requests", type="access", subject="dee", identity="unverified")
    due = datetime.fromisoformat(request["due_on"]).replace(hour=12, tzinfo=UTC)
    day, it = f"{due.day} {due:%B %Y}", "A request for a copy of a person's data"
    expected = [f"{it} needs a member's approval. It is due on {day}."]

    for days_left, verb in [(8, ""), (7, "is"), (2, ""), (1, "is"), (0, ""), (-1, "was"), (-2, "")]:
        shop.move_to(due - days_left * DAY)
        shop.sweeps()
        expected.extend([f"{it} {verb} due on {day}."] * bool(verb))
        eventually(lambda: len(shop.notices(request)) >= len(expected))
        assert [text.splitlines()[0] for text in shop.notices(request)] == expected
