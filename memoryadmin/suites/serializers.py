"""The shapes of cases and runs. The pages check their forms with these too."""

import re
from collections import Counter
from typing import Any

from rest_framework import serializers
from rest_framework.exceptions import ValidationError

from memoryadmin.core.api import StrictSerializer
from memoryadmin.ledger.fields import IdField, TextField
from memoryadmin.suites import limits
from memoryadmin.suites.matching import ALTERNATIVES
from memoryadmin.suites.models import Case, Result, Run, Suite

ROLES = ("user", "assistant", "system", "tool")


class Text(TextField):
    def __init__(self, most: int, **options: Any) -> None:
        errors = {
            "max_length": f"This is longer than the limit of {most:,} characters.",
            "blank": "This is empty.",
            "invalid": "This must be text.",
            "required": "This is missing.",
        }
        defaults = {"allow_blank": False, "trim_whitespace": True, "error_messages": errors}
        super().__init__(max_length=most, **defaults | options)


class SuiteName(Text):
    def __init__(self, **options: Any) -> None:
        super().__init__(limits.MAX_NAME, **options)

    def to_internal_value(self, data: Any) -> str:
        if not re.fullmatch(r"\w[\w -]*", name := super().to_internal_value(data)):
            raise ValidationError("A suite's name may have letters, digits, spaces, - and _.")
        return name


def _list(child: Any, most: int, what: str, **options: Any) -> serializers.ListField:
    errors = {
        "max_length": f"There are more than the limit of {most:,} {what}.",
        "not_a_list": f"This must be a list of {what}.",
        "empty": f"There are no {what}.",
        "required": "This is missing.",
    }
    return serializers.ListField(child=child, max_length=most, error_messages=errors, **options)


class SuiteMessageSerializer(StrictSerializer):
    role = serializers.ChoiceField(
        ROLES, error_messages={"invalid_choice": f"A role is one of {', '.join(ROLES)}."}
    )
    content = Text(limits.MAX_MESSAGE)
    name = Text(limits.MAX_NAME, required=False, help_text="Of the speaker or the tool.")


class CaseFieldsSerializer(StrictSerializer):
    name = Text(limits.MAX_NAME)
    subject = IdField(optional=True, help_text="The case is erased with this person.")
    tenant = IdField(optional=True)
    messages = _list(SuiteMessageSerializer(), limits.MAX_MESSAGES, "messages", allow_empty=False)
    remember = _list(Text(limits.MAX_FACT), limits.MAX_FACTS, "facts", required=False)
    forbid = _list(Text(limits.MAX_FACT), limits.MAX_FACTS, "facts", required=False)

    def validate_messages(self, messages: list[dict[str, str]]) -> list[dict[str, str]]:
        if not all({"role", "content"} <= message.keys() for message in messages):
            raise ValidationError("Each message needs a role and a content.")
        if sum(len(message["content"]) for message in messages) > limits.MAX_CONVERSATION:
            most = limits.MAX_CONVERSATION
            raise ValidationError(
                f"Together they are longer than the limit of {most:,} characters."
            )
        return messages

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        case = (vars(self.instance) if self.instance else {}) | attrs  # as a PATCH would leave it
        if case.get("tenant") and not case.get("subject"):
            raise ValidationError({"tenant": ["A tenant needs a subject."]})
        wanted = {each for fact in case.get("remember", ()) for each in fact.split(ALTERNATIVES)}
        if both := sorted(wanted.intersection(case.get("forbid", ()))):
            raise ValidationError({"forbid": [f"“{both[0]}” is also a fact to remember."]})
        return attrs


class NewCaseSerializer(CaseFieldsSerializer):
    suite = SuiteName(help_text="It is made if it is new.")
    trace = Text(32, required=False, help_text="Fields that are left out come from this trace.")
    name = Text(limits.MAX_NAME, required=False)
    messages = _list(
        SuiteMessageSerializer(), limits.MAX_MESSAGES, "messages", allow_empty=False, required=False
    )


class CaseSerializer(serializers.ModelSerializer[Case]):
    id = serializers.UUIDField(source="uid")
    suite = serializers.CharField(source="suite.name")
    trace = serializers.CharField(source="trace.otel_id", allow_null=True)

    class Meta:
        model = Case
        fields = [
            "id",
            "suite",
            "name",
            "trace",
            "subject",
            "tenant",
            "messages",
            "remember",
            "forbid",
        ]


class ExtractionSerializer(StrictSerializer):
    case = Text(2 * limits.MAX_NAME, help_text="Its name.")  # masking may have lengthened it
    memories = _list(
        Text(limits.MAX_MEMORY, allow_blank=True), limits.MAX_MEMORIES, "memories", default=()
    )
    error = Text(limits.MAX_MEMORY, allow_blank=True, default="", help_text="If it raised one.")


class SuitePlanSerializer(StrictSerializer):
    suite = SuiteName()
    cases = _list(
        CaseFieldsSerializer(),
        limits.MAX_CASES,
        "cases",
        allow_empty=False,
        default=None,
        help_text="Of a suite that is kept in a file.",
    )
    release = Text(limits.MAX_NAME, allow_blank=True, default="")
    max_lost = serializers.IntegerField(min_value=0, max_value=10**6, default=0)
    max_invented = serializers.IntegerField(min_value=0, max_value=10**6, default=0)

    def validate_cases(self, cases: list[dict[str, Any]] | None) -> list[dict[str, Any]] | None:
        for name, count in Counter(case["name"] for case in cases or ()).items():
            if count > 1:
                raise ValidationError(f"{count} cases are called “{name}”. Give each its own name.")
        return cases


class NewRunSerializer(SuitePlanSerializer):
    results = _list(ExtractionSerializer(), limits.MAX_CASES, "results")


class ConversationSerializer(serializers.Serializer[Any]):
    name = serializers.CharField()
    messages = serializers.JSONField()


class PlannedRunSerializer(serializers.Serializer[Any]):
    cases = ConversationSerializer(many=True)


class SuiteResultSerializer(serializers.ModelSerializer[Result]):
    case = serializers.CharField(source="case.name")
    outcome = serializers.CharField(help_text=", ".join(Result.Outcome.values))
    change = serializers.CharField(help_text="Of a problem: new, still or fixed.")

    class Meta:
        model = Result
        fields = ["case", "outcome", "change", "fact", "memory", "reason"]


class SuiteRunSerializer(serializers.ModelSerializer[Run]):
    id = serializers.UUIDField(source="uid")
    suite = serializers.CharField(source="suite.name")
    passed = serializers.BooleanField()
    failures = serializers.ListField(child=serializers.CharField())
    counts = serializers.DictField(child=serializers.IntegerField())

    class Meta:
        model = Run
        fields = ["id", "suite", "release", "created_at", "passed", "failures", "cases", "counts"]
        fields += ["max_lost", "max_invented"]


class WholeSuiteRunSerializer(SuiteRunSerializer):
    previous = SuiteRunSerializer(allow_null=True)
    page = serializers.CharField(source="get_absolute_url")
    results = SuiteResultSerializer(many=True, source="listed_results")

    class Meta(SuiteRunSerializer.Meta):
        fields = [*SuiteRunSerializer.Meta.fields, "previous", "page", "results"]


class SuiteReleaseSerializer(serializers.Serializer[Any]):
    release = serializers.CharField()
    runs = serializers.IntegerField()
    latest = SuiteRunSerializer()


class SuiteSerializer(serializers.ModelSerializer[Suite]):
    id = serializers.UUIDField(source="uid")

    class Meta:
        model = Suite
        fields = ["id", "name", "from_file"]
