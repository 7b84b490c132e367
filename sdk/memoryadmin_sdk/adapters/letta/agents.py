"""Whose each agent is, and so where each block and archive belongs."""

from collections.abc import Callable, Iterator
from typing import Any, TypeVar

from letta_client import Letta, NotFoundError
from letta_client.pagination import SyncArrayPage
from letta_client.types import AgentState

from memoryadmin_sdk.ownership import Owner, Ownership

T = TypeVar("T")

PAGE = 100
SHARED = "shared"  # the address of what is attached to several owners' agents, or to none

_INCLUDE: Any = ["agent.tags", "agent.identities"]


def paged(lister: Callable[..., Any], *args: Any, **options: Any) -> Iterator[Any]:
    """Until a page is empty, since a server may send fewer than it was asked for."""
    while True:
        page = lister(*args, limit=PAGE, **options)
        if not (items := getattr(page, "items", page)):
            return
        yield from items
        options["after"] = items[-1].id


def fetched(get: Callable[..., T], *args: Any, **options: Any) -> T | None:
    try:
        return get(*args, **options)
    except NotFoundError:
        return None


def tagged(prefix: str) -> Callable[[AgentState], str]:
    """An agent that is tagged for two people is neither's."""

    def subject_of(agent: AgentState) -> str:
        people = {tag.removeprefix(prefix) for tag in agent.tags or () if tag.startswith(prefix)}
        return people.pop() if len(people) == 1 else ""

    return subject_of


class Agents:
    def __init__(self, client: Letta, ownership: Ownership) -> None:
        self._client, self._ownership = client, ownership
        self._owners: dict[str, Owner] = {}

    def listed(self, **filters: Any) -> list[str]:
        """Tags can change, so what was known before a listing is not trusted after it."""
        agents = paged(self._client.agents.list, include=_INCLUDE, **filters)
        owners = {agent.id: self._ownership.of(agent) for agent in agents}
        self._owners = dict(owners)
        return list(owners)

    def get(self, agent_id: str) -> AgentState | None:
        if agent_id == SHARED:
            return None
        return fetched(self._client.agents.retrieve, agent_id, include=_INCLUDE)

    def owner_of(self, address: str) -> Owner:
        if owner := self._owners.get(address):
            return owner
        if not (agent := self.get(address)):
            return Owner("", "global", "")
        self._owners[address] = owner = self._ownership.of(agent)
        return owner

    def of_block(self, block_id: str) -> list[AgentState]:
        return list(paged(self._client.blocks.agents.list, block_id, include=_INCLUDE))

    def archives_of(self, agent_id: str) -> list[str]:
        return [archive.id for archive in paged(self._client.archives.list, agent_id=agent_id)]

    def home_of_block(self, block_id: str) -> str:
        return self.home_among(self.of_block(block_id))

    def home_of_passages(self, agent_id: str) -> str:
        """They are in the agent's archive, which other agents may have too."""
        sharing = [agent for id_ in self.archives_of(agent_id) for agent in self._of_archive(id_)]
        return self.home_among(sharing) if sharing else agent_id

    def home_among(self, agents: list[AgentState]) -> str:
        """What one person's agents have in common is listed once, at the first of them."""
        ids, owners = {agent.id for agent in agents}, set(map(self._ownership.of, agents))
        is_one_owners = len(ids) == 1 or (len(owners) == 1 and owners.pop().subject)
        return min(ids) if is_one_owners else SHARED

    def _of_archive(self, archive_id: str) -> list[AgentState]:
        def page(**query: Any) -> Any:
            """Letta's server has this listing, and its client has no method for it."""
            return self._client.get_api_list(
                f"/v1/archives/{archive_id}/agents",
                page=SyncArrayPage[AgentState],
                model=AgentState,
                options={"params": query | {"include": _INCLUDE}},
            )

        try:
            return list(paged(page))
        except NotFoundError:  # a server without it: every agent is asked
            agents = paged(self._client.agents.list, include=_INCLUDE)
            return [agent for agent in agents if archive_id in self.archives_of(agent.id)]
