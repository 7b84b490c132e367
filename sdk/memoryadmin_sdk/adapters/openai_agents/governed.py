"""A session that is watched but never held back."""

from typing import Any

import wrapt
from agents.memory.session import _call_session_method

from memoryadmin_sdk.adapters.openai_agents.items import ALL, as_json, said_in, size_of
from memoryadmin_sdk.governor import Governor
from memoryadmin_sdk.ownership import Owner
from memoryadmin_sdk.waiting import Loop


def governed(layers: list[Any], governor: Governor[Any], owner: Owner, loop: Loop) -> Any:
    """The runner compacts any session that has the method."""
    kind = CompactingSession if hasattr(layers[0], "run_compaction") else GovernedSession
    return kind(layers, governor, owner, loop)


class GovernedSession(wrapt.ObjectProxy):  # type: ignore[type-arg]
    def __init__(
        self, layers: list[Any], governor: Governor[Any], owner: Owner, loop: Loop
    ) -> None:
        super().__init__(layers[0])
        self._self_layers, self._self_thread = layers, layers[-1].session_id
        self._self_governor, self._self_owner, self._self_loop = governor, owner, loop
        governor.claim(self._self_thread, owner._replace(tenant=governor.setting(owner).tenant))
        loop.note()

    async def add_items(self, items: list[Any], *, wrapper: Any = None) -> None:
        self._self_loop.note()
        history = await self._history(wrapper)
        with self._span("append_session", said=said_in(items, history)) as span:
            await _call_session_method(self.__wrapped__.add_items, items, wrapper=wrapper)
            span |= size_of([*history, *items])

    async def _history(self, wrapper: Any) -> list[Any]:
        return list(await _call_session_method(self.__wrapped__.get_items, ALL, wrapper=wrapper))

    def _span(self, operation: str, **more: Any) -> Any:
        return self._self_governor.threading(operation, self._self_thread, self._self_owner, **more)


class CompactingSession(GovernedSession):
    async def run_compaction(self, args: Any = None, *, wrapper: Any = None) -> None:
        before = await self._history(wrapper)
        await _call_session_method(self.__wrapped__.run_compaction, args, wrapper=wrapper)
        if (after := await self._history(wrapper))[: len(before)] != before:
            with self._span("compact_session") as span:
                span |= size_of(after)
                span["gen_ai.input.messages"] = as_json(before)
                span["gen_ai.output.messages"] = as_json(after)
