"""API fields for text that agents and applications send."""

from typing import Any

from django.core.validators import ProhibitNullCharactersValidator
from rest_framework import serializers
from rest_framework.validators import ProhibitSurrogateCharactersValidator

from memoryadmin.ledger.text import storable
from memoryadmin.ledger.words import MAX_ID_LENGTH, SourceType, Support


class TextField(serializers.CharField):
    """Kept as it was sent, except for characters that no database can store."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**{"allow_blank": True, "trim_whitespace": False, **options})
        # `storable` has dealt with what these look for, and one reads letter by letter.
        redundant = ProhibitNullCharactersValidator | ProhibitSurrogateCharactersValidator
        self.validators = [each for each in self.validators if not isinstance(each, redundant)]

    def to_internal_value(self, data: Any) -> str:
        return storable(super().to_internal_value(data))


class IdField(TextField):
    def __init__(self, *, optional: bool = False, **options: Any) -> None:
        if optional:
            options |= {"default": "", "allow_null": True}
        super().__init__(max_length=MAX_ID_LENGTH, allow_blank=optional, **options)

    def run_validation(self, data: Any = serializers.empty) -> str:
        return super().run_validation(data) or ""


class SourceSerializer(serializers.Serializer[Any]):
    type = serializers.ChoiceField([word.value for word in SourceType])
    inferred = serializers.BooleanField(help_text="False if the agent declared it, or if unknown.")
    id = serializers.CharField(allow_null=True, help_text="The span or context item.")
    name = serializers.CharField(required=False, help_text="The speaker or the tool.")
    excerpt = serializers.CharField(required=False)
    confidence = serializers.FloatField(required=False)
    trace = serializers.CharField(required=False, help_text="Set if it lies in an earlier run.")
    support = serializers.ChoiceField(
        [word.value for word in Support],
        required=False,
        help_text="Whether the conversation bears the memory out. Absent if we cannot tell.",
    )
    derived_from = serializers.ListField(child=serializers.CharField(), required=False)
    memories = serializers.ListField(
        child=serializers.UUIDField(), required=False, help_text="Those that it derives from."
    )
