from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
import time_machine
from django.db import connection
from django.test import Client

from memoryadmin.accounts.sign_in import mint_sign_in_path
from tests.accounts.people import code, enter_password, halfway, is_signed_in, with_password
from tests.cast import database_text


@pytest.fixture
def email(reviewer):
    return with_password(reviewer.user).email


def fail(email, address="192.0.2.1", **more):
    return enter_password(Client(), email, "wrong", REMOTE_ADDR=address, **more)


def test_ten_failures_close_an_account_for_a_while_from_anywhere(email, client, monkeypatch):
    with time_machine.travel(timedelta(0), tick=False) as clock:
        for number in range(10):
            assert fail(f" {email.upper()}", f"192.0.2.{number}").status_code == 200
        clock.shift(timedelta(minutes=5))

        with monkeypatch.context() as patch:
            patch.delattr("django.contrib.auth.backends.ModelBackend.authenticate")
            patch.setattr("django.contrib.auth.backends.BaseBackend.authenticate", pytest.fail)
            refusal = enter_password(client, email)  # spends no time on the password
        assert (refusal.status_code, refusal["Retry-After"]) == (429, "600")

        clock.shift(timedelta(seconds=600))
        assert enter_password(client, email).status_code == 302


def test_an_unknown_account_gets_the_same_answers(email):
    def answers(name):
        tries = [fail(name) for _ in range(11)]
        return [(each.status_code, each.get("Retry-After")) for each in tries], tries[-1].content

    with time_machine.travel(timedelta(0), tick=False):
        assert answers(email) == answers("nobody@shop.example")
    assert "nobody@" not in database_text() and "192.0.2.1" not in database_text()


def test_fifty_failures_close_a_network_whatever_it_claims_to_be(email):
    for number in range(50):
        claim = {"X-Forwarded-For": f"192.0.2.{number}"}
        assert fail(f"{number}@a.example", f"2001:db8::{number}", headers=claim).status_code == 200

    assert fail(email, "2001:db8::ffff").status_code == 429
    assert enter_password(Client(), email, REMOTE_ADDR="2001:db8:1::1").status_code == 302


def test_success_does_not_count_and_a_link_still_lets_the_victim_in(email, reviewer, client):
    assert {enter_password(Client(), email).status_code for _ in range(11)} == {302}
    assert [fail(email).status_code for _ in range(11)][-1] == 429

    client.get(mint_sign_in_path(reviewer.user))
    assert is_signed_in(client)


def test_typing_the_password_again_buys_no_more_codes(reviewer):
    client = halfway(reviewer.user)
    for _ in range(5):
        assert client.post("/two-factor", {"code": "wrong"}).status_code == 200
        enter_password(client, reviewer.user.email)

    assert client.post("/two-factor", {"code": code()}).status_code == 429
    assert not is_signed_in(client)


def test_guesses_sent_together_get_no_more_tries(transactional_db):
    def one(_):
        try:
            return fail("ann@shop.example").status_code
        finally:
            connection.close()

    with ThreadPoolExecutor(8) as pool:
        statuses = list(pool.map(one, range(24)))

    assert set(statuses) == {200, 429} and statuses.count(200) <= 10
