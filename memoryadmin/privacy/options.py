from memoryadmin.accounts.actors import Actor
from memoryadmin.accounts.roles import Permission
from memoryadmin.audit import log as audit
from memoryadmin.core.errors import Refused
from memoryadmin.database.locks import write_lock
from memoryadmin.privacy.models import Options

MAX_LOGO_BYTES = 200 * 1024

# No SVG: it can carry scripts.
_LOGO_TYPES = {b"\x89PNG\r\n\x1a\n": "image/png", b"\xff\xd8\xff": "image/jpeg"}


def set_options(
    *, law: str, requires_approval: bool, logo: bytes | None = None, actor: Actor
) -> Options:
    """Without `logo` it stays as it is, and an empty one removes it."""
    actor.require(Permission.ADMINISTER)
    with write_lock(actor.project_id):
        options = Options.of(actor.project)
        options.law, options.requires_approval = law, requires_approval
        if logo is not None:
            kinds = [kind for start, kind in _LOGO_TYPES.items() if logo.startswith(start)]
            if logo and not kinds:
                raise Refused("The logo must be a PNG or JPEG file.")
            if len(logo) > MAX_LOGO_BYTES:
                raise Refused(f"The logo is too large. The limit is {MAX_LOGO_BYTES // 1024} KiB.")
            options.logo, options.logo_type = logo, "".join(kinds)
        options.save()
        audit.record("privacy_options.set", actor, approval=requires_approval)
    return options
