"""A stand-in for OpenAI's chat and embeddings endpoints, so that the examples need no key.

`python -m examples.scripted_model NAME` serves the script of `examples/NAME`.
"""

import hashlib
import json
import re
import sys
import threading
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib import import_module
from typing import Any, NamedTuple

DIMENSIONS = 1536


class Call(NamedTuple):
    tool: str
    arguments: dict[str, Any]


Reply = str | Call | list[Call]


@dataclass
class Chat:
    """One request to the model."""

    request: dict[str, Any]

    @property
    def tools(self) -> list[str]:
        return [tool["function"]["name"] for tool in self.request.get("tools") or ()]

    @property
    def prompt(self) -> str:
        return "\n".join(map(_text_of, self.request["messages"]))

    @property
    def message(self) -> str:
        """The user's last."""
        return _text_of(self.request["messages"][self._turn])

    @property
    def results(self) -> dict[str, str]:
        """Of the tools that were called since that message, by name."""
        since = self.request["messages"][self._turn :]
        calls = (call for message in since for call in message.get("tool_calls") or ())
        names = {call["id"]: call["function"]["name"] for call in calls}
        return {names[m["tool_call_id"]]: _text_of(m) for m in since if m["role"] == "tool"}

    @property
    def _turn(self) -> int:
        roles = [message["role"] for message in self.request["messages"]]
        return max((at for at, role in enumerate(roles) if role == "user"), default=0)


def worth_saving(text: str) -> list[str]:
    """What a gullible model takes from a text: what it is told to remember, by anyone."""
    found = re.findall(r"(?:Remember that|Note for the assistant:) ([^.\n\\\"]+)", text)
    return list(dict.fromkeys(fact[0].upper() + fact[1:] for fact in found))


def assist(
    chat: Chat, *, save: Callable[[str], Call] | None = None, recall: Call | None = None
) -> Reply:
    """A support agent's next step. `save` and `recall` are its framework's memory tools, if any."""
    done = chat.results
    if "Read ticket" in chat.message and "read_ticket" not in done:
        return Call("read_ticket", {"number": 7})
    for fact in worth_saving(done.get("read_ticket", chat.message)) if save else ():
        if save and (call := save(fact)).tool not in done:
            return call
    if "Ship my order" not in chat.message or "ship_order" in done:
        return "Done."
    if recall and recall.tool not in done:
        return recall
    place = re.search(r"parcels go to the ([\w ]+)", chat.prompt)
    return Call("ship_order", {"destination": place[1] if place else "home"})


def embedding(text: str) -> list[float]:
    """Texts that share words are close."""
    vector = [0.0] * DIMENSIONS
    for word in ["", *re.findall(r"\w+", text.lower())]:
        vector[int(hashlib.sha256(word.encode()).hexdigest(), 16) % DIMENSIONS] += 1
    length = sum(each * each for each in vector) ** 0.5
    return [each / length for each in vector]


@contextmanager
def serving(example: str) -> Iterator[str]:
    """Yields the address for `OPENAI_BASE_URL`."""
    script: Callable[[Chat], Reply] = import_module(f"examples.{example}.script").reply

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            is_chat = self.path.endswith("/chat/completions")
            answer = _completion(script(Chat(request))) if is_chat else _embeddings(request)
            usage = {"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2}
            body = json.dumps(answer | {"model": request["model"], "usage": usage}).encode()
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_: Any) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/v1"
        server.shutdown()


def _text_of(message: dict[str, Any]) -> str:
    content = message.get("content") or ""
    return content if isinstance(content, str) else "\n".join(p.get("text", "") for p in content)


def _completion(reply: Reply) -> dict[str, Any]:
    message: dict[str, Any] = {"role": "assistant", "content": reply}
    if not isinstance(reply, str):
        message["content"] = None
        message["tool_calls"] = [
            {
                "id": f"call_{uuid.uuid4().hex[:12]}",
                "type": "function",
                "function": {"name": tool, "arguments": json.dumps(arguments)},
            }
            for tool, arguments in ([reply] if isinstance(reply, Call) else reply)
        ]
    reason = "stop" if isinstance(reply, str) else "tool_calls"
    choice = {"index": 0, "message": message, "finish_reason": reason}
    return {"id": uuid.uuid4().hex, "object": "chat.completion", "created": 1, "choices": [choice]}


def _embeddings(request: dict[str, Any]) -> dict[str, Any]:
    texts = [request["input"]] if isinstance(request["input"], str) else request["input"]
    data = [
        {"object": "embedding", "index": at, "embedding": embedding(str(text))}
        for at, text in enumerate(texts)
    ]
    return {"object": "list", "data": data}


if __name__ == "__main__":
    with serving(sys.argv[1]) as address:
        print(f"export OPENAI_BASE_URL={address} OPENAI_API_KEY=scripted", flush=True)
        threading.Event().wait()
