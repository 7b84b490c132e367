import socket
from ipaddress import ip_network

import pytest

from memoryadmin_sdk.adapters import systems
from tests.cast import database_text

PASSWORD = "hunter2hunter2"


def connect(api, expect=201, **settings):
    body = {"name": "notes", "system": "sql", "settings": {"table": "notes"} | settings}
    return api.post("connections", body, expect)


def test_a_form_connects_tests_and_takes_stock(table, administrator, settles, project):
    table.gains(("a", "ann", "Likes tea"))
    form = {"store_name": "notes", **table.settings}
    assert "Testing the connection" in administrator.submits("/stores/new?system=sql", **form)
    settles()
    page = administrator.reads(f"/stores/{project.stores.get().pk}")
    assert "Connected" in page and "1 record, 1 new to memoryadmin" in page
    assert systems()["sql"].hold.note.replace("`", "") in page


def test_a_failed_test_says_why_and_an_erasure_waits_until_it_is_mended(
    table, api, settles, reviewer
):
    table.gains(("a", "ann", "Likes tea"))
    connect(api, **table.settings | {"text": "body"})
    settles(1)
    [connection] = api.list("connections")
    assert "no column “body”" in connection["error"]
    request = api.post("privacy-requests", {"type": "deletion", "subject": "ann"})
    settles(2)
    assert api.get(f"privacy-requests/{request['id']}")["state"] == "in_stores"
    assert "connection fails" in reviewer.reads("/stores")

    connect(api, **table.settings)
    settles()
    assert api.get(f"privacy-requests/{request['id']}")["state"] == "completed"
    assert table.texts() == []


@pytest.mark.slow
def test_an_erasure_waits_for_a_connected_store_that_has_stopped_working(
    table, connected, api, settles
):
    table.gains(("a", "ann", "Likes tea"))
    connected()
    away = table.path.rename(table.path.with_suffix(".away"))
    request = api.post("privacy-requests", {"type": "deletion", "subject": "ann"})
    settles()
    assert api.get(f"privacy-requests/{request['id']}")["state"] != "completed"

    away.rename(table.path)
    api.post(f"connections/{api.list('connections')[0]['id']}/test")
    settles()
    assert api.get(f"privacy-requests/{request['id']}")["state"] == "completed"
    assert table.texts() == []


def test_disconnecting_turns_what_waits_into_a_task_for_a_member(table, connected, api, worker):
    table.gains(("a", "ann", "Likes tea"))
    connected()
    request = api.post("privacy-requests", {"type": "deletion", "subject": "ann"})
    worker.sweeps()
    api.client.delete(f"/api/v1/connections/{api.list('connections')[0]['id']}")
    worker.sweeps()
    [task] = api.list("commands", state="pending")
    assert (task["kind"], task["copy"]) == ("erase", None)
    assert api.get(f"privacy-requests/{request['id']}")["state"] != "completed"


def test_credentials_are_never_shown_or_stored_readable(api, administrator, settles, settings):
    settings.ALLOWED_NETWORKS = [ip_network("127.0.0.1/32")]
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        made = connect(
            api, url=f"postgresql://u:{PASSWORD}@127.0.0.1:{not_listening.getsockname()[1]}/d"
        )
        settles(1)
    assert "refused" in api.list("connections")[0]["error"]
    shown = [
        str(api.list("connections")),
        administrator.opens(f"/stores/{made['store']}"),
        administrator.opens("/stores/new", system="sql", name="notes"),
    ]
    assert PASSWORD not in str(shown) + database_text()


@pytest.fixture
def never_connects(monkeypatch):
    monkeypatch.setattr(
        "memoryadmin.stores.connections.executor.run_in_subprocess",
        lambda *_, **__: pytest.fail("It did."),
    )


@pytest.mark.parametrize(
    ("url", "said"),
    [
        ("postgresql://127.0.0.1/d", "private network"),
        ("postgresql://[::ffff:127.0.0.1]/d", "private network"),
        ("postgresql:///d", "one host"),
        ("postgresql://db.example,127.0.0.1/d", "one host"),
        ("postgresql://%2Ftmp/d", "one host"),
        ("postgresql://a@127.0.0.1@db.example/d", "one host"),
        ("postgresql://db.example/d?host=127.0.0.1", "“host” is not allowed"),
        ("postgresql://db.example/d?passfile=x", "“passfile” is not allowed"),
    ],
)
def test_a_url_cannot_lead_inside(api, url, said, never_connects):
    assert said in str(connect(api, 400, url=url))


def test_a_name_that_resolves_inside_is_not_connected_to(api, settles, monkeypatch, never_connects):
    monkeypatch.setattr("memoryadmin.core.outbound._addresses_of", lambda host: ["127.0.0.1"])
    connect(api, url="postgresql://db.example/d")
    settles(1)
    assert "private network" in api.list("connections")[0]["error"]


def test_a_path_must_lie_where_the_installation_allows(api, settings, tmp_path):
    (allowed := tmp_path / "stores").mkdir()
    (allowed / "link").symlink_to(tmp_path)
    settings.ALLOWED_PATHS = [allowed, settings.HOME]
    for path in (tmp_path / "x.db", allowed / ".." / "x.db", allowed / "link" / "x.db"):
        assert "MEMORYADMIN_ALLOWED_PATHS" in str(connect(api, 400, path=str(path)))
    assert "own data directory" in str(connect(api, 400, path=str(settings.HOME / "x.db")))


def test_an_agent_cannot_pose_as_the_connection(exporter):
    exporter.post("commands/lease", {"store": "notes", "copy": "connection"}, 400)
