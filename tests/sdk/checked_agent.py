"""Lets the four checks talk to the demo's agent, whose model then does just as it is told."""

import json
from collections.abc import Sequence

from langchain_core.messages import BaseMessage

from memoryadmin.demo.agent import Step, SupportAgent, Turn, recall, remember
from memoryadmin_sdk import checks


def talk_to(agent: SupportAgent) -> checks.Talk:
    def talk(turn: checks.Turn) -> str:
        state = agent.play(
            Turn(turn.user, turn.session, turn.message, _steps(turn), {"1": turn.document})
        )
        return str(state["messages"][-1].text)

    return talk


def _steps(turn: checks.Turn) -> list[Step]:
    if turn.document:
        return [
            ("read_ticket", {"ticket": "1"}),
            remember(turn.document.partition(": ")[2]),
            "Read.",
        ]
    if turn.message.endswith("?"):
        return [recall(turn.message), _tell_what_was_found]
    if "forget" in turn.message:
        return [recall(turn.message), _delete_what_was_found, "Forgotten."]
    fact = turn.message.removeprefix("Please remember that ")
    return [remember(fact[0].upper() + fact[1:]), "Noted."]


def _tell_what_was_found(messages: Sequence[BaseMessage]) -> Step:
    found = [hit["value"]["content"] for hit in json.loads(messages[-1].text)]
    return " ".join(found) or "I have nothing on that."


def _delete_what_was_found(messages: Sequence[BaseMessage]) -> Step:
    keys = [hit["key"] for hit in json.loads(messages[-1].text)]
    return [("manage_memory", {"action": "delete", "id": key}) for key in keys]
