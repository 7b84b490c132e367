import pytest
from django.core.management import call_command

from memoryadmin.notifications.notices import Topic, notify

FORM = {"name": "Ops", "kind": "webhook", "topics": ["review", "privacy"]}


def test_the_empty_page_says_how_to_fill_it(administrator):
    page = administrator.reads("/notifications")
    assert "Nobody is notified yet" in page
    assert "Email is not set up" in page
    assert '<option value="email"' not in administrator.opens("/notifications")


def test_with_a_mail_server_the_page_takes_an_email_address(administrator, mail_server):
    form = FORM | {"kind": "email"}
    assert "Enter one email" in administrator.submits("/notifications", **form, address="ops")
    page = administrator.submits("/notifications", **form, address="ops@shop.example")
    assert "Held writes · Privacy requests" in page
    assert "Email is not set up" not in page


def test_the_secret_is_shown_once_and_the_address_never(administrator, project, receiver, api):
    page = administrator.submits("/notifications", **FORM, address=receiver.url)
    channel = project.channels.get()
    assert channel.secret in page

    later = [administrator.opens("/notifications"), api.list("channels")]
    later += [api.get(f"channels/{channel.pk}"), api.list("audit")]
    assert channel.secret not in str(later)
    assert "private-token" not in str(later)


def test_a_test_shows_its_result(administrator, subscribe, receiver, worker):
    test = f"/channels/{subscribe(receiver.url)['id']}/test"
    receiver.answers = [503]
    assert "waiting" in administrator.submits(test)
    worker.sweeps()
    assert "The receiver answered 503. Next attempt in" in administrator.reads("/notifications")

    administrator.submits(test)
    worker.sweeps()
    assert "Webhook sent" in administrator.reads("/notifications")
    assert [body["type"] for body in receiver.bodies()] == ["notice.test"] * 2


def test_a_removed_channel_is_sent_nothing(administrator, project, subscribe, receiver, worker):
    channel = subscribe(receiver.url)
    notify(project, Topic.REVIEW, "A promotion waits.")
    assert "Nobody is notified" in administrator.submits(f"/channels/{channel['id']}/remove")
    worker.sweeps()
    assert receiver.received == []


def test_the_api_does_the_same_and_each_change_is_audited(api, subscribe, receiver, worker):
    pk = subscribe(receiver.url)["id"]
    queued = api.post(f"channels/{pk}/test")
    worker.sweeps()
    assert [row["id"] for row in api.list("deliveries", channel=pk, state="sent")] == [queued["id"]]
    assert api.list("deliveries", channel=pk + 1) == []
    assert api.client.delete(f"/api/v1/channels/{pk}").status_code == 204

    actions = [entry["action"] for entry in api.list("audit")]
    assert actions[:3] == ["channel.removed", "channel.tested", "channel.added"]


@pytest.mark.parametrize(
    ("change", "field"),
    [
        ({"kind": "pigeon"}, "kind"),
        ({"name": ""}, "name"),
        ({"topics": []}, "topics"),
        ({"topics": ["gossip"]}, "topics"),
        ({"address": "hooks.example"}, "address"),
        ({"kind": "email", "address": "ops@shop.example"}, "address"),
    ],
)
def test_a_bad_channel_is_refused_with_the_field_at_fault(api, receiver, change, field):
    channel = FORM | {"address": receiver.url} | change
    assert list(api.post("channels", channel, expect=400)) == [field]


def test_the_schema_has_no_warnings(tmp_path):
    call_command("spectacular", "--validate", "--fail-on-warn", "--file", tmp_path / "schema.yml")
