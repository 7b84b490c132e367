import base64
import json
from functools import cache
from typing import Any

from cryptography.fernet import Fernet
from django.db import models
from django.utils.crypto import salted_hmac


@cache
def _cipher() -> Fernet:
    key = salted_hmac("memoryadmin.encryption", "columns", algorithm="sha256").digest()
    return Fernet(base64.urlsafe_b64encode(key))


class EncryptedJSONField(models.Field[Any, Any]):
    """Any JSON value, unreadable without the installation's secret. It cannot be filtered on."""

    def get_internal_type(self) -> str:
        return "TextField"

    def get_prep_value(self, value: Any) -> str | None:
        return None if value is None else _cipher().encrypt(json.dumps(value).encode()).decode()

    def from_db_value(self, value: str | None, *_: object) -> Any:
        return None if value is None else json.loads(_cipher().decrypt(value))
