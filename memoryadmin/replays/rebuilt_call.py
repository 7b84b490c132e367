"""A decision's model call as a Chat Completions request, with how it differs from the original."""

import re
from dataclasses import dataclass

from memoryadmin.decisions.models import Decision
from memoryadmin.ledger.masking import MARKER
from memoryadmin.ledger.models import Trace
from memoryadmin.ledger.text_redaction import MARK
from memoryadmin.replays.call_settings import derived_tools, model_of, options_of, recorded_tools
from memoryadmin.replays.chat import Request
from memoryadmin.replays.conversation import Conversation
from memoryadmin.replays.recorded_call import call_behind
from memoryadmin.traces.dialects.base import TOOL_CALL, Message

_MEDIA = re.compile(
    r'type\\*": ?\\*"(?:input_)?(?:image|image_url|audio|blob|uri|file|document)\\*"'
    r'|(?:inline|file)_data\\*": ?\{'
)


@dataclass
class RebuiltCall:
    request: Request
    made: Message  # what the model answered at the time
    trace: Trace
    model: str
    notes: list[str]


def rebuild(decision: Decision) -> RebuiltCall:
    """Refuses with the cause if the call was not recorded, or not in full."""
    call = call_behind(decision)
    span, inputs = call.steps[0].span, call.inputs
    conversation = Conversation(inputs, call.earlier)
    request: Request = {"messages": conversation.turns, **options_of(span)}

    tools = recorded_tools([*(step.span for step in call.steps), *call.above])
    made = [m for step in call.steps for m in step.outputs if m.type == TOOL_CALL]
    derived = derived_tools([*conversation.calls, *made])
    derived = {n: tool for n, tool in derived.items() if "parameters" not in tools.get(n, {})}
    tools |= {name: tools.get(name, {}) | tool for name, tool in derived.items()}
    if tools:
        request["tools"] = [{"type": "function", "function": tool} for tool in tools.values()]
    else:
        request.pop("tool_choice", None)

    said = "\n".join(message.text for message in inputs)
    notes = {
        f"The spans have no full definition of {', '.join(derived)}, so one was derived from the "
        "recorded calls. The agent may have had other tools too.": derived,
        "A tool call or its result is missing from the spans, and is sent as empty.": (
            conversation.is_patched
        ),
        "Images, audio and files are left out.": any(
            _MEDIA.search(step.row.detail) for step in call.steps
        ),
        "Text that was masked or erased is sent as its placeholder.": (
            MARKER.search(said) or MARK in said
        ),
    }
    holding = [note for note, holds in notes.items() if holds]
    return RebuiltCall(request, call.made, call.trace, model_of(span), holding)
