import re
from datetime import timedelta
from urllib.parse import urlsplit

import pytest
import time_machine
from django.core.management import CommandError, call_command
from django.test import Client

from memoryadmin.accounts.actions import create_project
from memoryadmin.accounts.sign_in import mint_sign_in_path
from tests.accounts.people import (
    PASSWORD,
    SECRET,
    code,
    enter_password,
    halfway,
    is_signed_in,
    with_password,
)
from tests.cast import Key, database_text


@pytest.fixture(autouse=True)
def _codes_stand_still():
    with time_machine.travel(timedelta(0), tick=False):
        yield


@pytest.fixture
def user(reviewer):
    return with_password(reviewer.user)


def after_password(user):
    client = Client()
    enter_password(client, user.email)
    return client


def passes(client, typed):
    client.post("/two-factor", {"code": typed})
    return is_signed_in(client)


def set_up(client):
    """The secret, and the recovery codes."""
    secret = re.search(r'id="secret">(\w+)', client.get("/two-factor/set-up").text)[1]
    form = {"secret": secret, "code": code(secret=secret)}
    page = client.post("/two-factor/set-up", form, follow=True).text
    return secret, re.search(r'id="recovery-codes">([^<]+)', page)[1].split()


def invitation(key, email):
    return urlsplit(key.post("invitations", {"email": email, "role": "viewer"})["url"]).path


def test_setting_up_ends_other_sessions_and_stores_nothing_readable(user, api):
    here, elsewhere = after_password(user), after_password(user)

    secret, recovery_codes = set_up(here)

    assert (is_signed_in(here), is_signed_in(elsewhere), len(recovery_codes)) == (True, False, 10)
    stored = database_text().replace("-", "")
    assert not any(each.lower().replace("-", "") in stored for each in [secret, *recovery_codes])
    assert api.list("audit")[0]["action"] == "account.two_factor_set"


def test_a_wrong_code_turns_nothing_on_and_keeps_the_scanned_key(user):
    form = {"secret": SECRET, "code": code(5)}
    page = after_password(user).post("/two-factor/set-up", form).text
    assert "That code is wrong" in page and SECRET in page
    assert not user.has_second_factor


def test_a_code_works_once_and_only_near_its_time(user):
    first, second = halfway(user), after_password(user)

    assert not any(passes(first, typed) for typed in (code(-2), code(2), "é" * 6))
    assert passes(first, f" {code()[:3]} {code()[3:]}")
    assert not passes(second, code())
    assert passes(second, code(1))


def test_the_code_that_turned_it_on_is_spent_and_a_recovery_code_works_once(user):
    secret, recovery_codes = set_up(after_password(user))

    assert not passes(after_password(user), code(secret=secret))
    assert passes(after_password(user), recovery_codes[0].upper())
    assert not passes(after_password(user), recovery_codes[0])


def test_the_code_leads_to_the_page_that_was_asked_for(user, client):
    halfway(user)
    client.post("/sign-in?next=/p/shop/review", {"username": user.email, "password": PASSWORD})
    assert client.post("/two-factor", {"code": code()}).url == "/p/shop/review"


def test_no_link_invitation_or_form_goes_around_the_code(user):
    client, other = halfway(user), "A" * 32

    client.post(invitation(Key(create_project("X"), "admin"), user.email), {"new_password": "x"})
    client.post("/account", {"new_password": "another long phrase"})
    client.post("/two-factor/set-up", {"secret": other, "code": code(secret=other)})
    client.post("/two-factor/off")
    assert client.get(mint_sign_in_path(user)).url == "/two-factor"

    assert not is_signed_in(client)
    assert user.memberships.count() == 1
    assert passes(after_password(user), code())


def test_a_first_factor_lapses_with_time_and_with_a_new_password(user):
    slow, thief, rightful = halfway(user), after_password(user), after_password(user)
    with time_machine.travel(timedelta(minutes=11)):
        assert not passes(slow, code())

    assert passes(rightful, code())
    rightful.post("/account", {"new_password": "another long phrase"})

    assert not passes(thief, code(1))
    assert is_signed_in(rightful)
    assert enter_password(thief, user.email, "another long phrase").url == "/two-factor"


def test_a_browser_left_signed_in_changes_no_credentials(user):
    client, other = halfway(user), "A" * 32
    assert passes(client, code())

    with time_machine.travel(timedelta(minutes=16)):
        assert "Sign in again" in client.post("/account", {"new_password": "a stolen one!"}).text
        client.post("/two-factor/set-up", {"secret": other, "code": code(secret=other)})
        client.post("/two-factor/off")
        fresh = after_password(user)
        assert user.has_second_factor and passes(fresh, code())
        fresh.post("/two-factor/off")
        assert not user.has_second_factor


def test_when_required_nobody_gets_in_or_stays_in_without_it(user, settings, api):
    earlier, by_link, invited = after_password(user), Client(), Client()
    settings.REQUIRE_TWO_FACTOR = True

    by_link.get(mint_sign_in_path(user))
    invited.post(invitation(api, "new@shop.example"), {"new_password": PASSWORD})
    assert not any(map(is_signed_in, [earlier, by_link, invited, after_password(user)]))

    set_up(invited)
    assert "requires two-factor" in invited.post("/two-factor/off", follow=True).text
    assert invited.get("/p/shop").status_code == 200


def test_the_command_line_resets_it_and_ends_the_sessions(user, api):
    client = halfway(user)
    assert passes(client, code())

    call_command("reset_two_factor", email=user.email)

    assert not is_signed_in(client)
    assert is_signed_in(after_password(user))
    assert api.list("audit", action="account.two_factor_removed")[0]["actor"] == "server"
    with pytest.raises(CommandError, match="No account has"):
        call_command("reset_two_factor", email="nobody@shop.example")


def test_a_session_outlives_a_change_of_the_installations_secret(user, settings):
    client = after_password(user)
    settings.SECRET_KEY, settings.SECRET_KEY_FALLBACKS = "n" * 50, [settings.SECRET_KEY]
    assert is_signed_in(client)
