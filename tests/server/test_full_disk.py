"""The database is on a small file system, which fills up and is then cleared."""

import errno
import subprocess
import tempfile
from contextlib import ExitStack, contextmanager
from itertools import count
from pathlib import Path

import httpx
import pytest

from tests.cluster import Caller, Postgresql
from tests.running import RunningServer, eventually
from tests.spans import Run, request_of

pytestmark = pytest.mark.faults

PROTOBUF = {"Content-Type": "application/x-protobuf"}
MAX_TRIES = 2000


@pytest.fixture
def disk():
    with tempfile.TemporaryDirectory() as folder:
        mount = ["mount", "-t", "tmpfs", "-o", "size=200m", "tmpfs", folder]
        if (mounted := subprocess.run(mount, capture_output=True, text=True)).returncode:
            pytest.skip(f"It needs to mount a tmpfs: {mounted.stderr.strip()}")
        yield Path(folder)
        subprocess.run(["umount", "--lazy", folder], check=True)


@contextmanager
def full(disk):
    with (disk / "ballast").open("wb", buffering=0) as ballast:
        with pytest.raises(OSError) as raised:
            while True:
                ballast.write(bytes(2**16))
        assert raised.value.errno == errno.ENOSPC
    try:
        yield
    finally:
        (disk / "ballast").unlink()


def until_refused(send):
    """The database's files have room left inside them, so the first writes may succeed."""
    for _ in range(MAX_TRIES):
        if not (answer := send()).is_success:
            return answer.status_code, answer.headers.get("Retry-After")
    pytest.fail("Nothing was refused.")


@pytest.mark.parametrize("vendor", ["sqlite", "postgresql"])
def test_a_full_disk_refuses_for_a_retry_and_recovers(vendor, disk, tmp_path, monkeypatch):
    for name in ("DATABASE_URL", "CELERY_BROKER_URL"):
        monkeypatch.delenv(name, raising=False)
    with ExitStack() as stack:
        enter = stack.enter_context
        if vendor == "postgresql":
            database = enter(Postgresql(tmp_path / "postgresql.log", within=disk))
            database.start().wait_until_ready()
        server = enter(RunningServer(disk / "home"))
        server.log = tmp_path / "server.log"
        if vendor == "postgresql":
            server.environment["DATABASE_URL"] = database.url
        admin_key = server.key("admin")
        agent_key = server.start().printed["MEMORYADMIN_KEY"]
        agent, admin = enter(server.client(agent_key)), enter(server.client(admin_key))
        browser = enter(httpx.Client(follow_redirects=True, timeout=60))
        pages = browser.get(server.sign_in_link).url
        numbers, traces, erasures = count(), [], []

        def export():
            run = Run("ann", says="I like tea. " * 100).writes(str(next(numbers)), "Likes tea")
            body = request_of(run.spans).SerializeToString()
            answer = agent.post("/v1/traces", content=body, headers=PROTOBUF)
            traces.extend([run.trace_id.hex()] * answer.is_success)
            return answer

        def ask_gate():
            question = {"store": "notes", "subject": "ann", "content": f"Has {next(numbers)} cats"}
            return agent.post("/api/v1/gate", json=question)

        def erase():
            request = {"type": "deletion", "subject": f"leaver-{next(numbers)}"}
            answer = admin.post("/api/v1/privacy-requests", json=request)
            erasures.extend([answer.json()["id"]] if answer.is_success else [])
            return answer

        def open_page():
            """A look at people's data is audited, so it is a write too."""
            return browser.get(f"{pages}/memories", params={"subject": next(people)})

        def submit_form():
            form = {"name": f"key-{next(numbers)}", "role": "agent"}
            token = {"X-CSRFToken": browser.cookies["memoryadmin_csrf"]}
            return browser.post(f"{pages}/keys", data=form, headers=token)

        people = (f"user-{number}" for number in count())
        known = [span for n in range(MAX_TRIES) for span in Run(f"user-{n}").spans]
        Caller([server.url], agent_key).export(request_of(known))
        writes = (export, ask_gate, erase, submit_form, open_page)
        assert [write().status_code for write in writes] == [200, 200, 201, 200, 200]

        with full(disk):
            refusals = {write.__name__: until_refused(write) for write in writes}
        assert refusals == dict.fromkeys(refusals, (503, "1"))

        if vendor == "postgresql":  # it stops if its log cannot grow, and its supervisor starts it
            eventually(lambda: export().is_success or not database.is_running)
            if not database.is_running:
                database.start().wait_until_ready()
        for write in writes:
            eventually(lambda write=write: write().is_success)
        api = Caller([server.url], admin_key)
        eventually(lambda: api.get("status")["backlog"] == 0, 180)
        eventually(lambda: all(r["completed_at"] for r in api.list("privacy-requests")), 180)
        assert set(erasures) <= {request["id"] for request in api.list("privacy-requests")}
        assert set(traces) <= {trace["trace_id"] for trace in api.list("traces?limit=1000")}
        assert api.get("audit/chain")["fault"] is None
