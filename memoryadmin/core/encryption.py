import base64
import json
import os
from functools import lru_cache
from typing import Any

from cryptography.fernet import Fernet, InvalidToken, MultiFernet
from django.conf import settings
from django.core.management import CommandError
from django.db import models
from django.utils.crypto import salted_hmac

from memoryadmin.core.home import stored_secrets


class WrongSecret(CommandError):
    """Any command that meets it ends with this message, and no traceback."""

    def __init__(self) -> None:
        super().__init__(
            "This data was encrypted with another secret. Give that one in MEMORYADMIN_SECRET_KEY "
            "or MEMORYADMIN_OLD_SECRET_KEYS, or put its `secret` file in the data directory."
        )


def is_secret_stored() -> bool:
    """Whether it comes from the data directory, and not from the environment."""
    is_given = bool(os.environ.get("MEMORYADMIN_SECRET_KEY"))
    return not is_given and settings.SECRET_KEY in stored_secrets(settings.HOME)


def encrypt(plain: bytes) -> str:
    return _cipher(_secrets()).encrypt(plain).decode()


def decrypt(token: str) -> bytes:
    try:
        return _cipher(_secrets()).decrypt(token)
    except InvalidToken:
        raise WrongSecret from None


def is_under_current_secret(token: str) -> bool:
    try:
        _cipher(_secrets()[:1]).decrypt(token)
    except InvalidToken:
        return False
    return True


def _secrets() -> tuple[str, ...]:
    """The current one first. A running server follows its file through a rotation."""
    own = stored_secrets(settings.HOME) if is_secret_stored() else [settings.SECRET_KEY]
    return (*own, *map(str, settings.SECRET_KEY_FALLBACKS))


@lru_cache(4)
def _cipher(secrets: tuple[str, ...]) -> MultiFernet:
    keys = (
        salted_hmac("memoryadmin.encryption", "columns", secret, algorithm="sha256").digest()
        for secret in secrets
    )
    return MultiFernet([Fernet(base64.urlsafe_b64encode(key)) for key in keys])


class EncryptedJSONField(models.Field[Any, Any]):
    """Any JSON value, unreadable without the installation's secret. It cannot be filtered on."""

    def get_internal_type(self) -> str:
        return "TextField"

    def get_prep_value(self, value: Any) -> str | None:
        return None if value is None else encrypt(json.dumps(value).encode())

    def from_db_value(self, value: str | None, *_: object) -> Any:
        return None if value is None else json.loads(decrypt(value))
