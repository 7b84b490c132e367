import subprocess
import sys
from datetime import timedelta
from pathlib import Path

import pytest
import time_machine

from memoryadmin.demo.agent import Turn
from tests.spans import Run

# Plays some turns of the demo's long ticket, and exits.
PROGRAM = """
import sys, pathlib, time_machine, django
from datetime import timedelta
django.setup()
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from openinference.instrumentation.langchain import LangChainInstrumentor
from memoryadmin.demo.incidents import incidents
from tests.cast import Agent

url, key, directory, first = sys.argv[1:]
provider = TracerProvider()
exporter = OTLPSpanExporter(f"{url}/v1/traces", headers={"Authorization": f"Bearer {key}"})
provider.add_span_processor(SimpleSpanProcessor(exporter))
LangChainInstrumentor().instrument(tracer_provider=provider)
agent = Agent(url, key, pathlib.Path(directory))
for ago, turn in [s for s in incidents() if s[1].thread == "ticket-4471"][int(first):][:2]:
    with time_machine.travel(timedelta(days=-ago)):
        agent.plays(turn)
agent.close()
"""


@pytest.mark.slow
def test_the_long_ticket_survives_a_restart_and_its_timeline_tells_it(
    transactional_db, live_server, exporter, api, worker, reviewer, tmp_path
):
    for first in "02":
        command = [sys.executable, "-c", PROGRAM, live_server.url, exporter.token, tmp_path, first]
        subprocess.run(command, check=True, cwd=Path(__file__).parents[2])
    worker.sweeps()

    runs = api.get("thread", id="ticket-4471")["runs"]
    calls = [{(d["name"], d["status"]) for d in run["decisions"]} for run in runs[1:3]]
    assert ("order_part", "paused") in calls[0]
    assert ("order_part", "done") in calls[1]
    assert all(
        sum(o["operation"] == "create_checkpoint" for o in run["operations"]) > 1 for run in runs
    )
    assert [each["type"] for each in api.list("findings")] == ["repeated_effect"]
    page = reviewer.reads("/thread", id="ticket-4471")
    for told in (
        "after a pause of 2 days",
        "A side effect was repeated",
        "compact session from 9 items",
        "Dropped names Priya Raman Dropped numbers SV-20931 Dropped dates 14 March",
    ):
        assert told in page


def test_a_resume_from_an_expired_checkpoint_is_a_finding(agent, api, worker):
    with time_machine.travel(timedelta(days=-40)):
        agent.plays(Turn("ann", "repair", "The valve broke.", [("order_part", {"part": "valve"})]))
    api.post("retention-rules", {"limit": "idle", "amount": 30})
    worker.sweeps()
    agent.attends()

    agent.plays(Turn("ann", "repair", None, ["Ordered."]))
    worker.sweeps()

    assert [(each["type"], each["variant"]) for each in api.list("findings")] == [
        ("bad_resume", "expired")
    ]


def test_forks_snapshots_and_a_compaction_between_two_prompts(analysed, reviewer):
    run = Run(thread="a/b?c").chats(("user", "My order is 4471, and my name is Ann Lee."))
    for child in "xy":
        run.saves("create_checkpoint", {"checkpoint.id": child, "checkpoint.parent_id": "root"})
    run.saves("create_snapshot", {"snapshot.id": "snap-3", "workspace.version": 7})
    run.saves("append_session", {"session.tokens": 9000}).saves(
        "compact_session", {"session.tokens": 300}
    )
    analysed(run.chats(("user", "Summary: it is about order 4471.")))

    page = reviewer.reads("/thread", id="a/b?c")

    for told in (
        "fork y from root",
        "snap-3 workspace version 7",
        "from 9,000 tokens to 300 tokens Dropped names Ann Lee",
        "before this compaction is y. 2 checkpoints",
    ):
        assert told in page
