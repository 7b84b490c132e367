"""What every suite of the evaluation is made of."""

from typing import Any, NamedTuple

from memoryadmin.accounts.actions import ensure_project
from memoryadmin.accounts.actors import Actor
from memoryadmin.review.gate import ask_gate
from memoryadmin.review.gate_messages import Answer, Question
from memoryadmin.traces.dialects.base import Message

Row = dict[str, Any]


class Trial(NamedTuple):
    measure: str
    group: str
    counts: bool
    is_wrong: bool
    shown: object


def ask(content: str, context: list[Row], **more: Any) -> Answer:
    messages = [Message(**item) for item in context]
    question = Question("evaluation", content, context=messages, dry_run=True, **more)
    return ask_gate(question, actor=Actor.server(ensure_project("Evaluation")))
