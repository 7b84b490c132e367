"""A block of the application's own. Only what goes in and what comes out can be seen."""

from typing import Any

import wrapt
from llama_index.core.llms import ChatMessage

from memoryadmin_sdk.adapter import Record, Searched, Wanted, provisional_id
from memoryadmin_sdk.adapters.llamaindex import CUSTOM
from memoryadmin_sdk.adapters.llamaindex.handles import Session, said_in
from memoryadmin_sdk.adapters.llamaindex.in_process import InProcessAdapter, address_of
from memoryadmin_sdk.content import mark_of
from memoryadmin_sdk.governor import Setup
from memoryadmin_sdk.waiting import Loop


def _text_of(content: Any) -> str:
    """A block returns a text, content blocks or messages."""
    if isinstance(content, str):
        return content
    return "\n".join(getattr(part, "text", None) or str(part) for part in content)


class CustomBlockAdapter(InProcessAdapter):
    system = CUSTOM

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.loop = Loop()

    def records(self, address: str) -> list[Record]:
        return []

    def read(self, address: str, record_id: str) -> None:
        return None

    def write(self, address: str, record_id: str, value: Any, options: dict[str, Any]) -> None:
        messages = [ChatMessage.model_validate(message) for message in value]
        block = self.open_blocks(address)[-1]
        self.loop.run(block.aput(messages, session_id=options["session_id"]))

    def delete(self, address: str, record_id: str) -> None:
        raise NotImplementedError(CUSTOM.erase.note)

    def searched(self, person: Wanted) -> Searched:
        return Searched("The block has no call that lists or deletes.", True)


class GovernedCustomBlock(wrapt.ObjectProxy):  # type: ignore[type-arg]
    def __init__(self, block: Any, session: Session, setup: Setup) -> None:
        super().__init__(block)
        self._self_governor = setup.governor(CUSTOM.key, lambda: CustomBlockAdapter(setup.name))
        # It may serve several people, since it is told the session on each call.
        self._self_address = address_of(session)
        self._self_governor.adapter.blocks.add(self._self_address, block)

    async def aget(self, *args: Any, **kwargs: Any) -> Any:
        governor, address = self._self_governor, self._self_address
        with governor.searching(address) as hits:
            if governor.hides(address):
                return ""
            if content := await self.__wrapped__.aget(*args, **kwargs):
                text = _text_of(content)
                hits.append(Record(address, provisional_id(mark_of("", address, text)), text))
            return content

    async def aput(
        self,
        messages: list[ChatMessage],
        from_short_term_memory: bool = False,
        session_id: str | None = None,
    ) -> None:
        block, governor = self.__wrapped__, self._self_governor
        if from_short_term_memory and not block.accept_short_term_memory:
            return
        governor.adapter.loop.note()
        if write := await governor.apropose(
            self._self_address,
            [message.model_dump(mode="json") for message in messages],
            options={"input": True, "session_id": session_id},
            said=said_in(messages),
        ):
            with governor.writing(write):
                await block.aput(messages, from_short_term_memory, session_id)
