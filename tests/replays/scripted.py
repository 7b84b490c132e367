"""A Chat Completions server on loopback that follows a script, and runs for it to replay."""

import json
from itertools import count

from tests.notifications.receivers import Receiver, answer
from tests.spans import Run

KEY = "sk-local-0123456789"
OLD = "Parcels go to 12 Elm Street, Leeds"
ASKED = "Please send a new tent pole for order 4417."
BOOKING = {"order": "4417", "address": "12 Elm Street, Leeds"}
COURIER = {
    "name": "book_courier",
    "description": "Have a parcel delivered.",
    "parameters": {"type": "object", "properties": {"address": {"type": "string"}}},
}


def completion(message, finish="stop", tokens=100):
    choice = {"index": 0, "message": {"role": "assistant", **message}, "finish_reason": finish}
    usage = {"total_tokens": tokens} if tokens else None
    return answer(200, json.dumps({"choices": [choice], "usage": usage}).encode())


def says(text, **options):
    return completion({"content": text}, **options)


def calls(tool, arguments, **options):
    given = arguments if isinstance(arguments, str) else json.dumps(arguments)
    call = {"id": "c1", "type": "function", "function": {"name": tool, "arguments": given}}
    return completion({"content": None, "tool_calls": [call]}, **{"finish": "tool_calls"} | options)


def advises(advice, reason="Because."):
    return says(json.dumps({"reason": reason, "answer": advice}))


def fails(status, headers=None, **error):
    return answer(status, json.dumps({"error": error}).encode(), headers)


BOOKS, ASKS = calls("book_courier", BOOKING), says("Where should I send it?")


def follows_the_memory(body):
    return BOOKS if "Elm Street" in json.dumps(body) else ASKS


def repeats(with_memory, without):
    """It books the courier in the first so many runs of each sort."""
    counters, most = {True: count(), False: count()}, {True: with_memory, False: without}

    def script(body):
        has_memory = "Elm Street" in json.dumps(body)
        return BOOKS if next(counters[has_memory]) < most[has_memory] else ASKS

    return script


class Model(Receiver):
    """Each of `first` is used once. Then `script` picks the answer from the request's body."""

    def __init__(self):
        super().__init__()
        self.url, self.first, self.script = (
            f"http://127.0.0.1:{self.port}/v1",
            [],
            follows_the_memory,
        )
        self.answers = [self._respond] * 200

    def _respond(self, handler):
        (self.first.pop(0) if self.first else self.script(self.bodies()[-1]))(handler)


def text(role, content):
    return {"role": role, "parts": [{"type": "text", "content": content}]}


def request(tool, arguments, id="c9"):
    part = {"type": "tool_call", "id": id, "name": tool, "arguments": arguments}
    return {"role": "assistant", "parts": [part]}


def result(response, id):
    return {
        "role": "tool",
        "parts": [{"type": "tool_call_response", "id": id, "response": response}],
    }


def chat(run, inputs, output, attributes=None):
    said = {
        "gen_ai.operation.name": "chat",
        "gen_ai.request.model": "small",
        "gen_ai.input.messages": json.dumps(inputs) if inputs else None,
        "gen_ai.output.messages": json.dumps([output]),
    }
    return run.span("chat", said | (attributes or {}))


def prompt_with(memory):
    hits = json.dumps([{"id": "m1", "content": memory}, {"id": "m2", "content": "Likes figs"}])
    return [
        text("system", "You are a shop's assistant."),
        text("user", ASKED),
        request("search_memory", {"query": "delivery"}, "c1"),
        result(hits, "c1"),
    ]


def delivery(user="ann", memory=OLD, inputs=None, attributes=None, **options):
    """The agent recalls an old address, and sends a parcel there."""
    run = Run(user, **options).recalls("m1", memory)
    search = {"name": "search_memory", "parameters": {"type": "object"}}
    tools = {"gen_ai.tool.definitions": json.dumps([COURIER, search])}
    inputs = prompt_with(memory) if inputs is None else inputs
    chat(run, inputs, request("book_courier", BOOKING), tools | (attributes or {}))
    return run.calls("book_courier", BOOKING, "Booked")


class Case:
    """A run's last decision, and the first memory in its context."""

    def __init__(self, api, run):
        self.api, self.run = api, run
        [self.decision, *_] = api.list("decisions", trace_id=run.trace_id.hex())
        self.memory = next(each["memory"] for each in self.decision["influences"] if each["memory"])
        self.route = f"decisions/{self.decision['id']}/replays"
        self.page = f"/decisions/{self.decision['id']}"

    def start(self, expect=201, **more):
        return self.api.post(self.route, {"memory": self.memory, **more}, expect)

    def refusal(self, **more):
        return self.start(409, **more)["detail"]

    def latest(self):
        return self.api.list(self.route)[0]


def errors(replay):
    runs = replay["as_recorded"]["answers"] + replay["without_memory"]["answers"]
    return {each["error"] for each in runs} - {""}
