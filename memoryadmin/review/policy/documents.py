"""A policy as the API and its file have it."""

import json
from typing import Any

from rest_framework import serializers
from rest_framework.exceptions import ErrorDetail

from memoryadmin.core.api import StrictSerializer
from memoryadmin.core.errors import Refused
from memoryadmin.ledger.words import Kind, Scope, SourceType
from memoryadmin.review.policy.rules import Policy, Verdict
from memoryadmin.review.signals import SIGNALS

MAX_RULES, MAX_NAMES, MAX_DAYS, MAX_FILE_BYTES = 100, 200, 3650, 256 * 1024

# What to type, for the policy's own fields and for a rule's.
_WANTED = (
    {"hold_days": f"Enter how many days a held write waits, from 1 to {MAX_DAYS}."},
    {
        "name": "Enter a name of up to 60 characters.",
        "expire_days": f"Enter how many days to keep the memory, from 1 to {MAX_DAYS}, or nothing.",
        "reviewers": "Choose one reviewer or two.",
    },
)


class WordField(serializers.ChoiceField):
    def __init__(self, words: Any) -> None:
        known = [str(word) for word in words]
        message = f"“{{input}}” is not one of {', '.join(known)}."
        super().__init__(known, error_messages={"invalid_choice": message})

    def to_internal_value(self, data: Any) -> str:
        return super().to_internal_value(str(data).strip().lower())


def _many(child: Any, **options: Any) -> serializers.ListField:
    return serializers.ListField(child=child, max_length=MAX_NAMES, default=list, **options)


def _names(help_text: str) -> serializers.ListField:
    return _many(serializers.CharField(max_length=256), help_text=help_text)


class RuleSerializer(StrictSerializer):
    name = serializers.CharField(max_length=60)
    verdict = WordField(Verdict)
    signals = _many(WordField(list(SIGNALS)), help_text="All of them must be raised.")
    stores = _names("Any of these names, in which * stands for any text.")
    scopes = _many(WordField(Scope))
    kinds = _many(WordField(Kind))
    sources = _many(WordField(SourceType))
    expire_days = serializers.IntegerField(
        min_value=1, max_value=MAX_DAYS, allow_null=True, default=None
    )
    reviewers = serializers.IntegerField(min_value=1, max_value=2, default=1)

    class Meta:
        ref_name = "PolicyRule"

    def validate(self, rule: dict[str, Any]) -> dict[str, Any]:
        if rule["expire_days"] and rule["verdict"] != Verdict.ALLOW:
            raise serializers.ValidationError("Only a rule that allows can set an expiry.")
        if rule["reviewers"] > 1 and rule["verdict"] != Verdict.HOLD:
            raise serializers.ValidationError("Only a rule that holds can ask for two reviewers.")
        return rule


class PolicySerializer(StrictSerializer):
    rules = serializers.ListField(child=RuleSerializer(), max_length=MAX_RULES)
    trusted_tools = _names("Their results count as the application's own word.")
    untrusted_tools = _names("They raise the signal `untrusted_tool`.")
    hold_days = serializers.IntegerField(min_value=1, max_value=MAX_DAYS, default=14)


def parse(document: Any) -> Policy:
    serializer = PolicySerializer(data=document)
    if not serializer.is_valid():
        raise Refused("This policy is not valid. " + " ".join(_problems(serializer.errors)[:5]))
    return Policy.from_document(serializer.validated_data)


def parse_file(content: bytes) -> Policy:
    if len(content) > MAX_FILE_BYTES:
        raise Refused(f"The file is larger than the limit of {MAX_FILE_BYTES // 1024} KiB.")
    try:
        return parse(json.loads(content))
    except (ValueError, RecursionError) as error:
        raise Refused(f"The file is not JSON, as “Export” writes it: {error}") from None


def _problems(errors: Any, path: tuple[str | int, ...] = ()) -> list[str]:
    if isinstance(errors, ErrorDetail):
        return [_problem(errors, path)]
    if isinstance(errors, list):
        return [problem for error in errors for problem in _problems(error, path)]
    return [problem for key in errors for problem in _problems(errors[key], (*path, key))]


def _problem(error: ErrorDetail, path: tuple[str | int, ...]) -> str:
    rule = ""
    match path:
        case ("rules", int(place), *rest):
            rule, path = f"Rule {place + 1}: ", tuple(rest)
    name = str(path[0]) if path else "non_field_errors"
    if name in _WANTED[bool(rule)]:
        return rule + _WANTED[bool(rule)][name]
    return rule + (str(error) if name == "non_field_errors" else f"Check “{name}”. {error}")
