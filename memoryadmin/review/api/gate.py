from difflib import get_close_matches
from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from memoryadmin.accounts.api_access import ProjectAPIView
from memoryadmin.accounts.roles import Permission
from memoryadmin.ledger.fields import IdField, SourceSerializer, TextField
from memoryadmin.ledger.words import Kind, Scope, SourceType
from memoryadmin.review.gate import ask_gate
from memoryadmin.review.gate_messages import Question
from memoryadmin.review.models import Promotion
from memoryadmin.review.policy.rules import Verdict
from memoryadmin.traces.dialects.base import PROMPT, Message
from memoryadmin.traces.dialects.values import text

MAX_CONTEXT_ITEMS = 500


class DeclaredSourceSerializer(serializers.Serializer[Any]):
    id = IdField(optional=True)
    type = serializers.ChoiceField([word.value for word in SourceType])
    name = IdField(optional=True, help_text="The speaker or the tool; for a memory, its record id.")


class ContextItemSerializer(DeclaredSourceSerializer):
    # Trust is declared for a write, and never inferred from what it resembles.
    type = serializers.ChoiceField(
        [*(word.value for word in SourceType if word != SourceType.APPLICATION), PROMPT],
        help_text="A `prompt` is never a source. It shows whether the write only repeats it.",
    )
    text = TextField()


class QuestionSerializer(serializers.Serializer[Any]):
    store = IdField()
    content = TextField()
    subject = IdField(optional=True)
    user = IdField(optional=True, help_text="Whom the run serves, if not the subject.")
    tenant = IdField(optional=True)
    scope = serializers.ChoiceField([word.value for word in Scope], default=Scope.USER.value)
    kind = serializers.ChoiceField([word.value for word in Kind], required=False)
    record_id = IdField(optional=True)
    source = DeclaredSourceSerializer(required=False)  # type: ignore[assignment]
    derived_from = serializers.ListField(child=IdField(), max_length=200, required=False)
    expires_at = serializers.DateTimeField(required=False)
    dry_run = serializers.BooleanField(default=False)
    write_id = IdField(optional=True, help_text="The same on a retry.")
    copy = IdField(optional=True, help_text="The copy of the store that an approval goes to.")
    address = serializers.JSONField(required=False, help_text="The store's own locator.")
    value = serializers.JSONField(
        required=False, allow_null=True, help_text="Exactly what approval would write."
    )
    base_hash = IdField(optional=True, help_text="A hash of the value that it replaces.")
    base = TextField(required=False, allow_null=True, help_text="The text that it replaces.")
    is_excerpt = serializers.BooleanField(
        default=False,
        help_text="`base` and `content` are only the lines around an edit. Any answer but `allow` "
        "is then not stored: ask again with the whole text.",
    )
    value_hash = IdField(optional=True, help_text="With `is_excerpt`, a hash of the whole value.")
    in_parts = serializers.BooleanField(
        default=False, help_text="If part of a document is held, answer with the rest."
    )
    at = serializers.DateTimeField(required=False, help_text="When it was written, if not now.")
    run_started_at = serializers.DateTimeField(required=False)
    sent_at = serializers.DateTimeField(required=False, help_text="The sender's clock, right now.")

    def get_fields(self) -> dict[str, serializers.Field[Any, Any, Any, Any]]:
        # A serializer has a `context` of its own, so this one cannot be a class attribute.
        items = ContextItemSerializer()
        context = serializers.ListField(child=items, max_length=MAX_CONTEXT_ITEMS, default=list)
        return super().get_fields() | {"context": context}

    def to_internal_value(self, data: Any) -> Any:
        """A newer SDK may send more than we know, so only what looks misspelt is refused."""
        checked = super().to_internal_value(data)
        for name in list(data.keys() - self.fields.keys())[:50]:
            if meant := get_close_matches(name[:40].lower(), list(self.fields), 1, 0.85):
                raise serializers.ValidationError({name: [f"Did you mean “{meant[0]}”?"]})
        return checked

    def validate_address(self, address: Any) -> str:
        return text(address) or ""


class AnswerSerializer(serializers.Serializer[Any]):
    verdict = serializers.ChoiceField([word.value for word in Verdict])
    reasons = serializers.ListField(child=serializers.CharField())
    source = SourceSerializer()  # type: ignore[assignment]
    promotion = serializers.UUIDField(allow_null=True)
    rule = serializers.CharField()
    signals = serializers.ListField(child=serializers.CharField())
    expires_at = serializers.DateTimeField(allow_null=True)
    write_id = serializers.CharField(
        allow_null=True, help_text="For the span's `memoryadmin.write.id`. If null, send no span."
    )
    record_id = serializers.CharField(help_text="An earlier try's, if that one is still held.")
    wait = serializers.BooleanField(help_text="A command is changing this record. Ask again first.")
    parts = serializers.ListField(child=serializers.CharField(), help_text="Those at fault.")
    content = serializers.CharField(
        allow_null=True, help_text="With `in_parts`: the document without its held changes."
    )
    is_stale = serializers.BooleanField(
        help_text="It was blocked for building on an old version. Read the document, and try again."
    )


# Made once: copying their fields for each call would take a tenth of its time.
_QUESTION, _ANSWER = QuestionSerializer(), AnswerSerializer()


class Gate(ProjectAPIView[Promotion]):
    """Ask whether a memory may be written."""

    access = {"POST": Permission.ACT_AS_AGENT}
    serializer_class = QuestionSerializer

    @extend_schema(responses=AnswerSerializer)
    def post(self, request: Request) -> Response:
        data = _QUESTION.run_validation(request.data)
        context = [Message(**item) for item in data.pop("context")]
        answer = ask_gate(Question(**data, context=context), actor=self.actor)
        return Response(_ANSWER.to_representation(answer))
