"""The tools that a recorded call offered, and how it sampled, from wherever a library puts them."""

from collections.abc import Iterable, Iterator
from typing import Any

from memoryadmin.replays.conversation import tool_name
from memoryadmin.traces.dialects.base import Message
from memoryadmin.traces.dialects.values import as_dict, as_dicts, first_id, number, numbered
from memoryadmin.traces.spans import Span

Function = dict[str, Any]  # name, description and parameters

MAX_DEPTH = 20

_TOOL_LISTS = ("gen_ai.tool.definitions", "ai.prompt.tools", "mlflow.chat.tools")
_SCHEMAS = ("parameters", "input_schema", "inputSchema", "parameters_json_schema")
_REQUESTS = (
    *("llm.invocation_parameters", "gcp.vertex.agent.llm_request", "mlflow.spanInputs"),
    *("langfuse.observation.input", "langfuse.observation.model.parameters"),
)
_MODELS = ("gen_ai.request.model", "llm.model_name", "langfuse.observation.model.name")
_TYPES = {bool: "boolean", int: "number", float: "number", str: "string"}


def model_of(span: Span) -> str:
    return first_id(span.attributes, *_MODELS) or first_id(_request_of(span), "model")


def options_of(span: Span) -> dict[str, Any]:
    """A seed is left out, since it would make every run the same."""
    request, options = _request_of(span), dict[str, Any]()
    for name in ("temperature", "top_p"):
        value = number(span.attributes.get(f"gen_ai.request.{name}", request.get(name)))
        if value is not None:
            options[name] = value
    if request.get("tool_choice") in ("required", "none"):
        options["tool_choice"] = request["tool_choice"]
    return options


def recorded_tools(spans: Iterable[Span]) -> dict[str, Function]:
    """By name, from the first span that lists any. Those with no schema have no `parameters`."""
    for span in spans:
        if found := {each["name"]: each for each in map(_function, _listed(span)) if each}:
            return found
    return {}


def derived_tools(calls: Iterable[Message]) -> dict[str, Function]:
    """Only the arguments' names and types. Their values would give the answer away."""
    found: dict[str, Function] = {}
    for call in calls:
        name, empty = tool_name(call.name), {"type": "object", "properties": {}}
        known = found.setdefault(name, {"name": name, "parameters": empty})
        known["parameters"]["properties"] |= _schema_of(as_dict(call.text))["properties"]
    return found


def _request_of(span: Span) -> dict[str, Any]:
    request: dict[str, Any] = {}
    for key in _REQUESTS:
        request |= as_dict(span.attributes.get(key))
    return request | as_dict(request.get("config"))  # Gemini's


def _listed(span: Span) -> Iterator[dict[str, Any]]:
    attributes = span.attributes
    for tool in as_dicts(_request_of(span).get("tools")):
        yield from as_dicts(tool.get("function_declarations")) or [tool]
    for holder in (attributes, *(event["attributes"] for event in span.events)):
        for key in _TOOL_LISTS:
            yield from as_dicts(holder.get(key))
    for tool in numbered(attributes, "llm.tools"):
        yield as_dict(tool.get("tool.json_schema"))
    yield from numbered(attributes, "llm.request.functions")


def _function(tool: dict[str, Any]) -> Function | None:
    tool = as_dict(tool.get("function")) or tool
    if not (name := first_id(tool, "name")):
        return None
    function: Function = {"name": tool_name(name)}
    if isinstance(tool.get("description"), str):
        function["description"] = tool["description"]
    if schema := next(filter(None, (as_dict(tool.get(key)) for key in _SCHEMAS)), None):
        function["parameters"] = _with_plain_types(schema, MAX_DEPTH)
    return function


def _with_plain_types(schema: Any, depth: int) -> Any:
    """Gemini writes OBJECT for object."""
    if not depth:
        return {}
    if isinstance(schema, list):
        return [_with_plain_types(item, depth - 1) for item in schema]
    if not isinstance(schema, dict):
        return schema
    return {
        key: value.lower()
        if key == "type" and isinstance(value, str)
        else _with_plain_types(value, depth - 1)
        for key, value in schema.items()
    }


def _schema_of(value: Any, depth: int = MAX_DEPTH) -> dict[str, Any]:
    if isinstance(value, dict) and depth:
        fields = {name: _schema_of(item, depth - 1) for name, item in value.items()}
        return {"type": "object", "properties": fields}
    if isinstance(value, list) and depth:
        return {"type": "array", "items": _schema_of(value[0], depth - 1) if value else {}}
    return {"type": _TYPES[type(value)]} if type(value) in _TYPES else {}
