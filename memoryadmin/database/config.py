from pathlib import Path
from typing import Any

import dj_database_url

SQLITE_OPTIONS = {
    # A deferred transaction that reads and then writes fails at once when another writer is ahead.
    "transaction_mode": "IMMEDIATE",
    "timeout": 20,
    "init_command": (
        "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; PRAGMA secure_delete=ON;"
        # Every thread has a cache of its own, which any other's commit empties. So it is small,
        # and grows only while a transaction has changed pages to hold.
        "PRAGMA cache_size=-2000; PRAGMA cache_spill=4000; PRAGMA wal_autocheckpoint=40000;"
        "PRAGMA journal_size_limit=16000000; PRAGMA temp_store=MEMORY"
    ),
}


def database_config(url: str | None, home: Path) -> dict[str, Any]:
    config: dict[str, Any] = {
        "ENGINE": "django.db.backends.sqlite3",
        "NAME": home / "memoryadmin.sqlite3",
    }
    if url:
        if not url.startswith(("postgres://", "postgresql://", "sqlite://")):
            raise SystemExit("DATABASE_URL must start with postgresql:// or sqlite://.")
        config = dict(dj_database_url.parse(url))
    if config["ENGINE"].endswith("sqlite3"):
        config["OPTIONS"] = SQLITE_OPTIONS
    else:  # compiling a query takes longer than any of ours runs
        config["OPTIONS"] = {"options": "-c jit=off", "connect_timeout": 10} | config.get(
            "OPTIONS", {}
        )
    return config | {"CONN_MAX_AGE": None, "CONN_HEALTH_CHECKS": True}
