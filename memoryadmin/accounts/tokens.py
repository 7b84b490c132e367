import hashlib
import secrets


def new_token(prefix: str = "") -> str:
    return prefix + secrets.token_urlsafe(32)


def token_digest(token: str) -> str:
    """Tokens are long and random, so a fast unsalted hash is enough, and can be looked up."""
    return hashlib.sha256(token.encode()).hexdigest()
