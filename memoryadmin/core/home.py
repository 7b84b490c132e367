"""The data directory, and the secret that is generated in it on first use."""

import secrets
from functools import lru_cache
from pathlib import Path

from filelock import FileLock

from memoryadmin.core.files import written_whole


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
    with FileLock(home / "secret.lock"):
        if not (home / "secret").exists():
            _put_new_secret_first(home)
    if not (found := stored_secrets(home)):
        raise SystemExit(f"{home / 'secret'} is empty. Put your copy of that file in its place.")
    return found[0]


def stored_secrets(home: Path) -> tuple[str, ...]:
    """The file has one a line: the current secret, and then those that older backups need."""
    path = home / "secret"
    try:
        status = path.stat()
    except FileNotFoundError:
        return ()
    return _lines(path, status.st_mtime_ns, status.st_size)


def replace_secret(home: Path) -> None:
    with FileLock(home / "secret.lock"):
        _put_new_secret_first(home)


def _put_new_secret_first(home: Path) -> None:
    lines = [secrets.token_urlsafe(48), *stored_secrets(home)]
    with written_whole(home / "secret") as file:
        file.write("".join(f"{line}\n" for line in lines).encode())


@lru_cache(1)
def _lines(path: Path, *_version: int) -> tuple[str, ...]:
    return tuple(filter(None, map(str.strip, path.read_text().splitlines())))
