"""Values that point to a secret, or stand in for one, and give nothing away."""

import re

_NOUN = r"(?:key|token|secret|password|passwd|pass|pwd|passphrase)"
_QUALIFIER = r"(?:api|db|database|user|admin|access|refresh|auth|session|client|new|old|hashed|my)"
_WORDS = r"(?:[-_ .][a-z]{1,20}){0,6}"

_VARIABLES = (
    r"\$(?:env:)?(?:[A-Z]+|[A-Z][A-Z\d]*(?:_[A-Z\d]+)+)|%[A-Z][A-Z\d_]*%",
    rf"(?i:\$[a-z_]*{_NOUN})",
    r"\$\{[\w.]+(?::?[-?])?\}?|\$?\{\{(?: ?[\w. |-]+\}\})?|\$\([a-z]+(?: [^()]*\))?\)?",
    r"[#%]?[{(][A-Za-z_.]+[})]s?",
    rf"(?:[A-Z][A-Z\d]*_)+(?i:{_NOUN})|(?i:(?:{_QUALIFIER}_?){{1,2}}{_NOUN}|password)",
)
_CODE = (
    r"(?:os|process|import\.meta|System|Deno|ENV|env|settings|config|conf|cfg|self|this|args|req"
    r"|request|secrets|var|vars|options|props|params|data|form|user)(?:\.[A-Za-z_]+)+(?:[(\[].*)?",
    r"[A-Za-z_][A-Za-z_.:]*(?:\(\)|[(\[](?:[\"'].*|[A-Za-z_.]+[)\]])?)(?:\.[a-z_]+\(\))?",
    r"[a-z_]+(?:\.[A-Za-z_]{3,})+\((?:\)\.[a-z].*|[a-z_]+=.*|\d*\))",
    r"(?i:none|null|nil|true|false|undefined|str|string|secretstr|required|optional)|await",
)
_PLACES = (
    r"(?:op|vault|secret|env|file|keychain)://[\w./ #-]+|arn:aws:(?:secretsmanager|ssm):\S+",
    r"(?:~|\.{1,2}|\$HOME|/(?:run|etc|var|home|root|Users))/[\w./-]+|\.env[.a-z]*",
)
# What a secret is like, such as its algorithm.
_DESCRIPTIONS = (
    r"(?i:oauth[12](?:\.[01])?|oidc|saml2?|jwt|mtls|[hre]s(?:256|384|512)|base64|ed25519|ecdsa"
    r"|(?:rsa|aes|sha|p)-?(?:128|256|384|512|2048|3072|4096)(?:-gcm)?|argon2(?:id)?|pbkdf2)",
)
_PLACEHOLDERS = (
    r"<[A-Za-z_ -]+>?|\[[A-Za-z_ -]+\]",
    r"(?i:(?:[a-z]{2,8}[-_]){0,3}(?:x{3,}[-_x]*|[*•]{3,}|\.{3}|…))",
    rf"(?i:(?:[a-z]{{2,8}}[-_]){{0,2}}(?:your|insert|replace|paste|enter){_WORDS}[-_ ]"
    rf"(?:{_NOUN}|here|me|this)|your(?:api)?{_NOUN}|{_NOUN}(?:[-_ ]goes)?[-_ ]here)",
    rf"(?i:change[-_]?(?:me|this)|redacted|placeholder|todo|tbd|(?:example|dummy)[-_](?:api[-_])?{_NOUN})",
)
_REFERENCE = re.compile("|".join((*_VARIABLES, *_CODE, *_PLACES, *_DESCRIPTIONS, *_PLACEHOLDERS)))
_KEY_FILE = re.compile(
    r"`?(?:(?:[a-z_-]+/){2,}[a-z_.-]+|[\w/-]+\.(?:pem|key|p12|pfx|jks|json|txt))\W*"
)


def is_key_file(value: str) -> bool:
    """Such as `keys/jwt.pem`. A password that someone made up can look the same."""
    return len(value) <= 200 and bool(_KEY_FILE.fullmatch(value))


def is_reference(value: str) -> bool:
    """Such as `$DB_PASSWORD`, `os.getenv("API_KEY")` or `your-key-here`."""
    if len(value) > 200:
        return False
    bare = re.sub(r"^`|`\W*$", "", value)
    endings = [bare, bare.rstrip(".,;:*"), bare.rstrip(".,;:*)}")]
    endings += [bare.rstrip("!,;")] * ("." in bare)  # TypeScript's "this is not null"
    return any(_REFERENCE.fullmatch(each) for each in endings)
