"""The protocol, against a real server: keys, tool calls, errors, token counts and schemas."""

import json
import os
import shutil
import subprocess
from contextlib import suppress
from pathlib import Path

import httpx
import pytest

from tests.ports import free_port
from tests.replays.scripted import ASKED, KEY, OLD, chat, delivery, errors, request, result, text
from tests.replays.small_model import gguf_file
from tests.running import eventually
from tests.spans import Run

PROGRAM = os.environ.get("LLAMA_SERVER") or shutil.which("llama-server")

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not PROGRAM, reason="llama-server is not on PATH or in LLAMA_SERVER"),
]


@pytest.fixture
def llama(tmp_path):
    port, log = free_port(), tmp_path / "llama.log"
    options = f"--host 127.0.0.1 --port {port} --api-key {KEY} --jinja -c 1024 -np 1 -t 1 --temp 0"
    template = Path(__file__).with_name("tools.jinja")
    command = [PROGRAM, "-m", gguf_file(), "--chat-template-file", template, *options.split()]

    def is_ready():
        assert server.poll() is None, log.read_text()
        with suppress(httpx.TransportError):
            return httpx.get(f"http://127.0.0.1:{port}/health").status_code == 200

    with log.open("w") as output, subprocess.Popen(command, stdout=output, stderr=output) as server:
        try:
            eventually(is_ready)
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            server.kill()


def usual_address():
    """An earlier call shows so small a model what a call looks like."""
    memory, address = "Parcels go to 12 Elm Street", {"type": "string", "maxLength": 24}
    schema = {"type": "object", "properties": {"address": address}, "required": ["address"]}
    tools = [{"name": "book_courier", "parameters": schema}]
    inputs = [
        text("user", "Send a map to 3 Mill Lane."),
        request("book_courier", {"address": "3 Mill Lane"}, "c1"),
        result("Booked", "c1"),
        text("system", f"Notes: {memory}"),
        text("user", "Send a tent to my usual address."),
    ]
    options = {"llm.invocation_parameters": json.dumps({"tools": tools, "tool_choice": "required"})}
    run = Run().recalls("m3", memory)
    chat(run, inputs, request("book_courier", {"address": "12 Elm Street"}), options)
    return run


def test_a_replay_and_an_opinion_on_llama_cpp(llama, api, case_of, replay, conflict, worker):
    def configure(**more):
        api.put("language-model", {"address": llama, "model": "small", **more})

    configure(key="another-key", answer_tokens=16)
    assert "Check the API key" in api.post("language-model/test", expect=409)["detail"]
    configure(key=KEY)
    api.post("language-model/test")
    assert 0 < api.get("language-model")["spent_today"]["tokens"] < 100

    configure(answer_tokens=40)
    done = replay(case_of(usual_address()), runs=3)
    assert (done["as_recorded"]["same"], done["without_memory"]["same"]) == (3, 0), done
    # With no address to copy, this model may run on until the limit.
    assert all("cut short" in error for error in errors(done))

    too_long = delivery(inputs=[text("system", OLD), text("user", ASKED * 200)])
    assert "too long for this model" in errors(replay(case_of(too_long), runs=3)).pop()

    configure(answer_tokens=300)
    api.post(route := f"findings/{conflict}/opinions")
    worker.sweeps()
    [opinion] = api.list(route)
    assert opinion["advice"] in ("conflict", "no_conflict", "unsure"), opinion
