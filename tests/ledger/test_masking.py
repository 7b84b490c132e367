import json

import pytest

from memoryadmin.ledger.masking import BUILT_IN
from tests.cast import database_text
from tests.spans import Run, key_values

CARD = "4242424242424242"
KEY = "sk-proj-" + "a1B2" * 8
RANDOM = "k3Jd8sLq0Zx7Vb2Nw5Ty"
PGP_HEADERS = "Comment: Ann Example <ann@example.org>\n" * 9


@pytest.mark.parametrize(
    ("before", "secret", "after"),
    [
        ("My card is ", "4242 4242 4242 4242", "."),
        ("card", CARD, "thanks"),
        ("Amex ", "3782 822463 10005", ""),
        ("", "5555-5555-5555-4444", " exp 12/30"),
        ("Pay with ", "4242\u00a04242\u00a04242\u00a04242", ""),
        ("Order 4471 ", "4242 4242 4242 4242", ""),
        ("first line\\n", KEY, ""),
        ("key=", "AKIA" + "A1" * 8, ""),
        ("", "ghp_" + "x1" * 18, ""),
        ("Authorization: Bearer ", "abc123def456ghi789jkl", ""),
        ("postgres://app:", "s3cr@t", "@db.example/app"),
        ("My password is ", "hunter2!", " ok"),
        ("PASSWORD=", "letmein", ";"),
        ("My wifi password: ", "a&Very$ecret99", ""),
        ("**Password:** ", "S3cr3tX9", ""),
        ("the password for my bank is ", "Xk9$mQ2z", ""),
        ('password is "', "correct horse battery", '"'),
        ("<password>", "S3cr3tX9", "</password>"),
        ("DB_PASS=", "s3cr3tX9", ""),
        ("run --password ", "S3cr3tX9", " now"),
        ("curl -u bob:", "S3cr3tX9", " x"),
        ("postgres://bob:", "p@ss/w0rd9", "@db/x"),
        ("", "m0-" + "aB3" * 14, ""),
        ("password  =  ", "hunter22", ""),
        ("{'password': '", "Tr0ub&dor;3 xyz", "'}"),
        ('{"password": "', "swordfish", '", "password": ""}'),
        ("https://shop.example/?token=", "abcdef1234567890abcdef", "&page=2"),
        ("Cookie: ", "session=abc123def456", ""),
        ("postgres://app:", "p/ss1", "@db.example/app"),
        ("", "4242424242424242", "-1227"),
        ("", "4242\u20134242\u20134242\n4242", ""),
        ("`DB_PASSWORD`: `", RANDOM, "`"),
        ("Password (staging): ", RANDOM, ""),
        ("| Password | ", RANDOM, " |"),
        ("SECRET_KEY_BASE=", "9f3c" * 16, ""),
        ("AZURE_OPENAI_KEY=", RANDOM, ""),
        ('os.environ["API_KEY"] = "', RANDOM, '"'),
        ("'password' => '", RANDOM, "'"),
        ("Authorization: Token ", RANDOM, ""),
        ("deploy --api-key ", RANDOM, " now"),
        ("CREATE USER app WITH PASSWORD '", RANDOM, "';"),
        ("密码\N{FULLWIDTH COLON}", RANDOM, ""),
        ('{"password": "', "123-456", '"}'),
        ('{"password": "', "blue/horse/staple", '"}'),
        ("TRAVEL_PASS=", "Xk29fj!sLq0", ""),
        ("PASSWORD=", "Tr0ub4dor_3.key", ""),
        ("", f"-----BEGIN PGP PRIVATE KEY BLOCK-----\n{PGP_HEADERS}\n{RANDOM * 3}", ""),
        ("environment:\n  POSTGRES_PASSWORD: ", "supersecret", ""),
        ("", "-----BEGIN RSA PRIVATE KEY-----\nMIIE\n-----END RSA PRIVATE KEY-----", " end"),
    ],
)
def test_a_secret_is_masked_and_the_text_around_it_kept(before, secret, after):
    masked = BUILT_IN.text(before + secret + after)
    assert masked.startswith(before + "[masked ")
    assert masked.endswith("]" + after)
    assert BUILT_IN.text(masked) == masked
    filler = "A token is needed for the café, and the password is rotated.\nPlain line.\n" * 40
    assert BUILT_IN.text(f"{filler}{before}{secret}{after}\n{filler}").count(secret) == 0


@pytest.mark.parametrize(
    "text",
    [
        f"score 0.{CARD}",
        f"{CARD}.25",
        "at 1700000000004 ms",
        "42424242-4242-4242-4242-424242424242",
        f"Order {CARD} has shipped",
        f'{{"order_id": "{CARD}", "trackingNumber": {CARD}}}',
        "4242 4242 4242 4241",
        "a risk-assessment-of-the-whole-supply-chain",
        "My password is wrong. Reset password: required",
        "https://shop.example:8443/a@b",
        "The password is case-sensitive. Her secret is well-known.",
        "Reset password: https://shop.example/reset",
        "sk-learn-pipeline-notes-for-ann and hf_hub_download_with_retries",
        "http://localhost:3000?email=ann@example.com",
        f"{CARD}a1b2c3d4e5f60718",
        f'{{"has_password": "yes", "PWD": "/home/ann", "order_ids": [{CARD}], "token": "the"}}',
        f'{{"duration_ns": {CARD}}}',
        f"order numbers {CARD}, 5555555555554444",
        'secret=true api_key=os.environ["KEY"]',
        f"CACHE_KEY={RANDOM} STRIPE_PUBLISHABLE_KEY={RANDOM} API_KEY_ID={RANDOM}",
        f"{{'total_tokens': 12}}, id='call_{RANDOM}'",
        "JIRA_KEY=PLATFORM-migration-2024 and the secret `shop-production-database`",
        "- OPENAI_API_KEY: missing",
        "Authorization: OAuth2 with PKCE. The private key is RSA-4096",
        "Password: (see vault). Password: 8-64 characters",
        "apiKey: process.env.API_KEY! password: z.string().min(8)",
        "password = models.CharField(max_length=128)",
        "const accessToken = await getToken()",
        "PRIVATE_KEY=keys/jwt.pem",
        '{"name": "boarding_pass", "value": "Seat 14C"}',
        '{"season_pass": "Gold 2027"}',
        "Le mot de passe est expiré. API key: 存放在环境变量中",
        "The file must start with `-----BEGIN PRIVATE KEY-----`\n- Likes tabs",
        "The file must start with `-----BEGIN PRIVATE KEY-----`\n- Deploy: run make ship",
        "The bearer responsibilities-and-duties clause",
    ],
)
def test_ordinary_data_is_left_alone(text):
    assert BUILT_IN.text(text) == text


def test_json_stays_json_however_deeply_it_is_quoted():
    inner = json.dumps({"card": int(CARD), "note": f"line\n{KEY}", "Password": "x", "score": 0.5})
    outer = json.loads(BUILT_IN.text(json.dumps({"result": inner})))

    assert json.loads(outer["result"]) == {
        "card": "[masked card number]",
        "note": "line\n[masked API key]",
        "Password": "[masked password]",
        "score": 0.5,
    }


def test_a_key_that_only_sounds_secret_hides_nothing():
    harmless = {
        "time_to_first_token": 0.012345678901234567,
        "favorite_cookie": "oatmeal",
        "secret": "likes pop music",
    }
    assert BUILT_IN.value(harmless) == harmless
    assert BUILT_IN.value({"Cookie": "sid=1"}) == {"Cookie": "[masked password]"}


def test_no_part_of_a_span_brings_a_secret_to_the_database(exporter, api, administrator):
    run = Run(says=f"Use {CARD}").writes("k", f"Card is {CARD}")
    span = run.span(f"charge {CARD}", {"nested": {"list": [KEY]}, KEY: 1, "raw": KEY.encode()})
    span.events.add(name=KEY, attributes=key_values({"number": int(CARD)}))
    span.status.message = KEY
    exporter.export(run)

    assert "card is [masked card number]" in database_text()
    assert CARD not in database_text()
    assert KEY.lower() not in database_text()
    assert "its store still has it" in administrator.reads(f"/memories/{api.memory()['id']}")


def test_a_secret_key_covers_what_lies_within_it_and_other_text_is_kept_as_written():
    masked = BUILT_IN.text('{"password": {"value": "hunter22"}, "name": "café 日本"}')
    assert masked == '{"password": {"value": "[masked password]"}, "name": "café 日本"}'


def test_ids_that_look_like_cards_stay_two_people(exporter, api):
    exporter.export(*(Run(f"tel:{n}").writes("k", "Likes tea") for n in (CARD, 5555555555554444)))
    assert len(api.list("subjects")) == 2


def test_a_name_in_a_field_of_its_own_gives_the_value_away():
    variables = [{"name": "DB_PASSWORD", "value": RANDOM}, {"name": "REGION", "value": "oslo"}]
    masked = json.loads(BUILT_IN.text(json.dumps(variables)))
    assert [each["value"] for each in masked] == ["[masked password]", "oslo"]
