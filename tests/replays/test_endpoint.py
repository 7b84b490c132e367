import io

import pytest
from django.core.management import call_command

from memoryadmin.accounts.actors import Actor
from memoryadmin.replays.endpoints import set_endpoint
from tests.cast import Member, database_text
from tests.notifications.receivers import answer
from tests.recovery.test_rotation import change_secret
from tests.replays.scripted import KEY, Model, errors, fails
from tests.screen import Screen


def test_nothing_is_offered_until_a_model_is_set(api, case, reviewer, administrator, hold):
    assert api.get("language-model")["endpoint"] is None
    assert "has no language model" in case.refusal()
    assert "eplay" not in reviewer.reads(case.page)
    assert "set a language model" in administrator.reads(case.page)
    assert "econd opinion" not in administrator.reads(f"/review/{hold()}")


def test_an_administrator_sets_tests_and_removes_it(administrator, idle_model, api):
    screen = Screen(administrator, "/language-model")
    assert "Stored conversations and memories will be sent to this address" in screen.text
    screen.fills(address=f"{idle_model.url}/chat/completions", model="small", key=KEY)
    screen.presses("Save and turn on").fills(daily_calls="50").presses("Save")

    assert "The test worked" in screen.presses("Send a test").text
    assert "Calls today 1 of 50 Tokens today 100 of" in screen.text
    [request] = idle_model.received
    assert request.path == "/v1/chat/completions"
    assert request.headers["Authorization"] == f"Bearer {KEY}"
    assert idle_model.bodies()[0]["store"] is False
    assert KEY not in administrator.opens("/language-model") + database_text()
    assert KEY not in str(api.get("language-model"))

    assert "Nothing is sent to any language model" in screen.presses("Turn off").text
    changes = [row["action"] for row in api.list("audit") if "language" in row["action"]]
    assert changes == [f"language_model.{verb}" for verb in ("removed", "tested", "set", "set")]


def test_the_key_is_not_sent_to_a_new_address(model, administrator, api, configure):
    configure(daily_calls=7)
    with Model() as other:
        screen = Screen(administrator, "/language-model").fills(address=other.url).presses("Save")
        assert "the saved API key was removed" in screen.text
        api.post("language-model/test")
        assert "Authorization" not in other.received[0].headers
    assert configure()["endpoint"]["has_key"] is False
    assert configure()["endpoint"]["daily_calls"] == 7


def test_a_key_can_be_removed(model, administrator):
    screen = Screen(administrator, "/language-model").fills(remove_key=True).presses("Save")
    assert "API key None" in screen.text


@pytest.mark.parametrize(
    ("field", "value", "cause"),
    [
        ("address", "localhost/v1", "starts with https://"),
        ("address", "http://kim:pw@127.0.0.1/v1", "user name or a password"),
        ("address", "http://127.0.0.1/v1?key=1", "in its own field"),
        ("key", "sk-1\nX-Other: 1", "only ASCII characters, and no spaces"),
        ("daily_calls", 0, "greater than or equal to 1"),
    ],
)
def test_bad_settings_name_their_cause(configure, field, value, cause):
    assert cause in configure(400, **{field: value})[field][0]


def test_a_private_address_is_refused_when_saved_and_when_called(model, configure, api, settings):
    settings.ALLOWED_NETWORKS = []
    assert "private network" in configure(400)["address"][0]
    assert "private network" in api.post("language-model/test", expect=409)["detail"]
    assert model.received == []


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (fails(401, message=f"Incorrect key {KEY}"), "answered 401. Check the API key."),
        (fails(429, code="insufficient_quota"), "no credit left"),
        (fails(400, param="max_tokens", message="Too large"), "does not accept this request"),
        (answer(307, headers={"Location": "/elsewhere"}), "Redirects are not followed"),
        (answer(200, b"<html>Welcome</html>"), "not in the Chat Completions format"),
    ],
)
def test_a_failed_test_names_the_cause_and_quotes_nothing(model, api, reply, cause):
    model.first = [reply]
    said = api.post("language-model/test", expect=409)["detail"]
    assert cause in said and KEY not in said
    assert len(model.received) == 1


def test_options_that_the_endpoint_refuses_are_replaced_or_left_out(model, api, case, replay):
    model.first = [fails(400, param="max_tokens", message="Use 'max_completion_tokens' instead.")]
    api.post("language-model/test")
    model.first = [fails(400, message='Unknown name "store": Cannot find field.')]

    assert replay(case)["verdict"] == "goes_away"
    assert model.bodies()[-1].keys() == {"model", "messages", "tools", "max_completion_tokens"}


@pytest.mark.parametrize("change", [{"model": "large"}, {"address": "http://127.0.0.1/other"}])
def test_a_change_of_model_stops_the_calls_that_wait(model, case, configure, worker, change):
    case.start()
    configure(**change)
    assert case.latest()["verdict"] == "unclear"
    assert errors(case.latest()).pop().startswith("An administrator")
    worker.sweeps()
    assert model.received == []


def test_a_former_administrators_endpoint_waits_for_a_decision(project, api, idle_model):
    kim = Member(project, "administrator")
    set_endpoint(address=idle_model.url, model="small", actor=Actor.of_user(kim.user, project))
    api.put(f"members/{kim.row.pk}", {"role": "viewer"})

    [left] = api.list("leftovers")
    assert left["name"] == f"The language model at 127.0.0.1:{idle_model.port}"
    api.post("leftovers", {"kind": left["kind"], "id": left["id"]})
    assert api.list("leftovers") == []


def test_the_key_outlasts_a_change_of_the_secret(model, project, settings):
    change_secret(settings)
    call_command("rotate_secret", stdout=io.StringIO())
    settings.SECRET_KEY_FALLBACKS = []
    assert project.endpoints.get().key == KEY
