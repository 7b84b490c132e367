import pytest

from memoryadmin.ledger.masking import BUILT_IN


@pytest.mark.parametrize(
    "text",
    [
        "DB_PASSWORD=$DB_PASSWORD",
        "Start it with `DB_PASSWORD=$DB_PASSWORD make run`, or `API_KEY=$KEY`.",
        'password: "${POSTGRES_PASSWORD}"',
        "api_key: ${{ secrets.SHOP_KEY }}",
        "API_KEY=$(pass show shop)",
        "set API_KEY=%SHOP_KEY%",
        "api_key = os.getenv('SHOP_API_KEY')",
        "Client(api_key=settings.SHOP_KEY)",
        "connect(password=db_password, port=1)",
        "password = get_password()",
        'client_secret = config["secret"]',
        "const apiKey = process.env.SHOP_KEY;",
        "API key: `OPENAI_API_KEY`",
        "The API key is SHOP_API_KEY.",
        "API_KEY=your-key-here",
        "API_KEY=<your api key>",
        "OPENAI_API_KEY=sk-xxxxxxxxxxxxxxxxxxxxxxxx",
        "OPENAI_API_KEY=sk-...",
        "password: ********",
        "Authorization: Bearer YOUR_ACCESS_TOKEN",
        "postgres://app:${DB_PASSWORD}@db/app and redis://:<password>@cache",
        "curl -u bob:$SHOP_TOKEN x.example",
        "private_key: ~/.ssh/deploy_2024",
        "password=op://team/db/password",
        '{"api_key": "$SHOP_KEY", "password": "changeme"}',
    ],
)
def test_a_reference_or_a_placeholder_is_no_secret(text):
    assert BUILT_IN.text(text) == text


@pytest.mark.parametrize(
    "secret",
    [
        *("$ecret99", "$UPER5ECRET", "${DB_PASSWORD:-hunter22}", "$2b$12$Kix9fakehash"),
        *("super_secret_password", "MySecretPassword", "your-mum-1974", "xxx9Kq2"),
        *("Tr0ub(4dor)", "user.Name99", "<3you4ever", "{x9!kQ}", "changeme123"),
    ],
)
def test_a_secret_that_resembles_a_reference_is_masked(secret):
    assert BUILT_IN.text(f"DB_PASSWORD={secret}") == "DB_PASSWORD=[masked password]"
    assert BUILT_IN.value({"password": secret}) == {"password": "[masked password]"}
