"""Codes from an authenticator app, and the recovery codes that stand in for them."""

import re

import pyotp
from django.conf import settings
from django.db import transaction
from django.utils import timezone
from django.utils.crypto import get_random_string
from pyotp.exceptions import OTPVerificationError

from memoryadmin.accounts.actions import audit_account
from memoryadmin.accounts.models import RecoveryCode, SecondFactor, User
from memoryadmin.accounts.tokens import token_digest
from memoryadmin.core.errors import Refused

RECOVERY_CODES = 10
_UNMISTAKABLE = "abcdefghjkmnpqrstuvwxyz23456789"


def step_of(code: str, secret: str) -> int | None:
    """The 30-second step that the code belongs to. A phone's clock may be one step off."""
    try:
        return pyotp.TOTP(secret).verify_and_get_timecode(
            _bare(code), for_time=timezone.now(), valid_window=1
        )
    except OTPVerificationError:
        return None


def spend_code(user: User, code: str) -> bool:
    """Of two requests with one code, only the one whose statement hit the row passes."""
    factors = SecondFactor.objects.filter(user=user)
    if (factor := factors.first()) and (step := step_of(code, factor.secret)):
        return bool(factors.filter(last_step__lt=step).update(last_step=step))
    with transaction.atomic():
        theirs = RecoveryCode.objects.filter(factor__user=user)
        spent, _ = theirs.filter(digest=token_digest(_bare(code))).delete()
        if spent:
            audit_account("account.recovery_code_used", user)
    return bool(spent)


@transaction.atomic
def set_second_factor(user: User, *, secret: str, step: int) -> list[str]:
    """Replaces any earlier one, and returns the recovery codes. Only their hashes are stored."""
    current = User.objects.select_for_update().get(pk=user.pk)
    if current.session_epoch != user.session_epoch:
        raise Refused("Nothing was changed, because this account was just changed elsewhere.")
    SecondFactor.objects.filter(user=user).delete()
    factor = SecondFactor.objects.create(user=user, secret=secret, last_step=step)
    codes = [
        "-".join(get_random_string(5, _UNMISTAKABLE) for _ in range(4))
        for _ in range(RECOVERY_CODES)
    ]
    RecoveryCode.objects.bulk_create(
        RecoveryCode(factor=factor, digest=token_digest(_bare(code))) for code in codes
    )
    user.end_sessions()
    audit_account("account.two_factor_set", user)
    return codes


@transaction.atomic
def remove_second_factor(user: User, *, by_server: bool = False) -> None:
    if settings.REQUIRE_TWO_FACTOR and not by_server:
        raise Refused("This installation requires two-factor sign-in.")
    if not user.has_second_factor:
        raise Refused(f"{user.email} has no second factor.")
    user.end_sessions()
    SecondFactor.objects.filter(user=user).delete()
    audit_account("account.two_factor_removed", user, by_server=by_server)


def _bare(code: str) -> str:
    return re.sub(r"[\s-]", "", code).lower()
