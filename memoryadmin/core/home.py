"""The data directory, and the secret that is generated in it on first use."""

import secrets
from pathlib import Path

from filelock import FileLock


def prepare_home(path: str) -> Path:
    home = Path(path).expanduser().resolve()
    try:
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise SystemExit(
            f"Cannot use {home} as the data directory: {error.strerror}. Set MEMORYADMIN_HOME."
        ) from None
    return home


def stored_secret(home: Path) -> str:
    path = home / "secret"
    with FileLock(home / "secret.lock"):
        if not path.exists():
            draft = path.with_suffix(".draft")
            draft.touch(mode=0o600)
            draft.write_text(secrets.token_urlsafe(48))
            draft.rename(path)
    return path.read_text().strip()
