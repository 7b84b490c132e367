"""Microsoft Agent Framework, which follows the GenAI convention but for two placeholders."""

from dataclasses import replace

from memoryadmin.traces.dialects.base import Gap, ToolCall
from memoryadmin.traces.dialects.genai import GenAI
from memoryadmin.traces.spans import Span


class AgentFramework(GenAI):
    name = "Microsoft Agent Framework"
    packages = "agent-framework-core"
    setup = """\
from agent_framework.observability import enable_instrumentation

enable_instrumentation(enable_sensitive_data=True)

# Call this for each turn, with your own agent.
async def answer(agent, user_id, message):
    with provider.get_tracer("app").start_as_current_span("turn", attributes={"user.id": user_id}):
        return await agent.run(message)"""
    advice = {
        Gap.CONTENT: "Set `ENABLE_SENSITIVE_DATA=true`. If `OTEL_SEMCONV_STABILITY_OPT_IN` is set, "
        "it must include `gen_ai_latest_experimental`.",
        Gap.USER: "Agent Framework names no user. Set `user.id` on a span around `agent.run`.",
        Gap.IDS: "Return each record's `id` from your memory tools, in searches too.",
        Gap.WRITES: "Context providers make no spans. Save through a tool such as `save_memory`, "
        "or in a span whose `gen_ai.operation.name` is `upsert_memory`.",
    }

    def claims(self, span: Span) -> bool:
        return span.scope == "agent_framework"

    def tool_call(self, span: Span) -> ToolCall | None:
        call = super().tool_call(span)
        return call and replace(
            call,
            arguments={} if call.arguments == "None" else call.arguments,
            # Taken for an id, it would make separate calls look like one.
            id="" if call.id == "unknown" else call.id,
        )
