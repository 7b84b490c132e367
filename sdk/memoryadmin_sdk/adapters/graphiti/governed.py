"""A Graphiti whose inputs pass the gate, and whose facts are reported as they are made and used."""

import inspect
from collections.abc import Awaitable, Callable, Iterable
from contextlib import ExitStack
from dataclasses import replace
from typing import Any
from uuid import uuid4

import wrapt
from graphiti_core import Graphiti
from graphiti_core.edges import EntityEdge
from graphiti_core.graphiti import AddBulkEpisodeResults, AddEpisodeResults, AddTripletResults
from graphiti_core.helpers import validate_group_id
from graphiti_core.nodes import EpisodeType, EpisodicNode
from graphiti_core.search.search_config import SearchResults
from graphiti_core.utils.bulk_utils import RawEpisode

from memoryadmin_sdk.adapters.graphiti import GRAPHITI, inputs
from memoryadmin_sdk.adapters.graphiti.adapter import GraphitiAdapter, address_at, record_of
from memoryadmin_sdk.adapters.graphiti.drivers import opened
from memoryadmin_sdk.adapters.intercepting import bare, of_everyone
from memoryadmin_sdk.gate import Write
from memoryadmin_sdk.governor import Governor, Setup
from memoryadmin_sdk.ownership import Ownership

_SCORED = {"edges": "edge", "nodes": "node", "episodes": "episode", "communities": "community"}
_SIGNATURES = {
    name: inspect.signature(method)
    for name, method in inspect.getmembers(Graphiti, inspect.iscoroutinefunction)
}


def wrap(graphiti: Graphiti, setup: Setup) -> "GovernedGraphiti":
    graphiti, ownership = bare(graphiti), of_everyone(setup.ownership, GRAPHITI.title)
    adapter = GraphitiAdapter(graphiti.driver, setup.name, ownership, graphiti=graphiti)
    return GovernedGraphiti(graphiti, setup.governor(id(graphiti), lambda: adapter, anew=True))


def connect(settings: dict[str, str], name: str) -> GraphitiAdapter:
    driver, close = opened(settings)
    return GraphitiAdapter(driver, name, Ownership(), prefix=settings["prefix"], close=close)


class GovernedGraphiti(wrapt.ObjectProxy):  # type: ignore[type-arg]
    def __init__(self, graphiti: Graphiti, governor: Governor[GraphitiAdapter]) -> None:
        super().__init__(graphiti)
        self._self_governor, self._self_adapter = governor, governor.adapter

    async def add_episode(self, *args: Any, **kwargs: Any) -> AddEpisodeResults:
        others = self._named("add_episode", args, kwargs)
        others["content"] = others.pop("episode_body")
        others.setdefault("source", EpisodeType.message)
        episode = RawEpisode(**{f: others.pop(f) for f in RawEpisode.model_fields if f in others})
        if not (write := await self._propose(episode, others, bulk=False)):
            fields = episode.model_dump(exclude={"uuid", "reference_time"})
            unsaved = EpisodicNode(
                **fields, group_id=self._group(others), valid_at=episode.reference_time
            )
            return _empty(AddEpisodeResults, episode=unsaved)  # type: ignore[no-any-return]
        with self._self_governor.writing(write):
            added: AddEpisodeResults = await self.__wrapped__.add_episode(*args, **kwargs)
        self._report_new(added.edges, {added.episode.uuid: write})
        return added

    async def add_episode_bulk(self, *args: Any, **kwargs: Any) -> AddBulkEpisodeResults:
        others = self._named("add_episode_bulk", args, kwargs)
        asked = [
            (e, await self._propose(e, others, bulk=True)) for e in others.pop("bulk_episodes")
        ]
        episodes, writes = [e for e, write in asked if write], [w for _, w in asked if w]
        if not writes:
            return _empty(AddBulkEpisodeResults)  # type: ignore[no-any-return]
        with ExitStack() as spans:
            for write in writes:
                spans.enter_context(self._self_governor.writing(write))
            added: AddBulkEpisodeResults = await self.__wrapped__.add_episode_bulk(
                episodes, **others
            )
        uuids = [episode.uuid for episode in added.episodes]
        self._report_new(added.edges, dict(zip(uuids, writes, strict=False)))
        return added

    async def add_triplet(self, *args: Any, **kwargs: Any) -> AddTripletResults:
        parts, governor = self._named("add_triplet", args, kwargs), self._self_governor
        address, value = address_at(parts["edge"].group_id), inputs.triplet_value(parts)
        if not (write := await governor.apropose(address, value, options={"input": True})):
            return AddTripletResults(nodes=[], edges=[])
        with governor.writing(write):
            added: AddTripletResults = await self.__wrapped__.add_triplet(*args, **kwargs)
        if added.edges[0].uuid == parts["edge"].uuid:  # or it was merged into an older fact
            self._report(added.edges[0], write)
        return added

    async def remove_episode(self, episode_uuid: str) -> None:
        graphiti, adapter = self.__wrapped__, self._self_adapter
        adapter.loop.note()
        edges = (await graphiti.get_nodes_and_edges_by_episode([episode_uuid])).edges
        doomed = [edge for edge in edges if set(edge.episodes) == {episode_uuid}]
        with ExitStack() as spans:
            for edge in doomed:
                spans.enter_context(self._self_governor.deleting(*record_of(edge)[:2]))
            await graphiti.remove_episode(episode_uuid)
            for edge in doomed:  # if the model fails to rebuild a summary, the old one is kept
                await adapter.graph.unquote(graphiti.driver, edge)

    async def search(self, *args: Any, **kwargs: Any) -> Any:
        return await self._searched("search", args, kwargs)

    async def search_(self, *args: Any, **kwargs: Any) -> Any:
        return await self._searched("search_", args, kwargs)

    async def _search(self, *args: Any, **kwargs: Any) -> Any:
        return await self._searched("_search", args, kwargs)

    async def get_nodes_and_edges_by_episode(self, *args: Any, **kwargs: Any) -> Any:
        return await self._searched("get_nodes_and_edges_by_episode", args, kwargs)

    async def retrieve_episodes(self, *args: Any, **kwargs: Any) -> Any:
        self._self_adapter.loop.note()
        return self._visible(await self.__wrapped__.retrieve_episodes(*args, **kwargs))

    def _named(self, method: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
        self._self_adapter.loop.note()
        arguments = _SIGNATURES[method].bind(None, *args, **kwargs).arguments
        return {name: given for name, given in arguments.items() if name != "self"}

    def _group(self, arguments: dict[str, Any]) -> str:
        validate_group_id(group := arguments.get("group_id"))
        return self._self_adapter.default_group if group is None else str(group)

    async def _propose(
        self, episode: RawEpisode, others: dict[str, Any], *, bulk: bool
    ) -> Write | None:
        group, known = self._group(others), self._self_adapter.inputs
        assert known
        if episode.uuid:  # Graphiti then extracts from the saved episode, whatever else is given
            _, driver, _ = self.__wrapped__._resolve_request_scope(others.get("group_id"))
            saved = await EpisodicNode.get_by_uuid(driver, episode.uuid)
            texts = saved.model_dump(include={"content", "source", "source_description"})
            episode = episode.model_copy(update=texts)
        return await self._self_governor.apropose(
            address_at(group),
            inputs.episode_value(episode),
            options=known.options(episode, others, bulk=bulk),
            said=inputs.said_in(episode),
        )

    def _report_new(self, edges: Iterable[EntityEdge], by_episode: dict[str, Write]) -> None:
        """The others were there before, and have been confirmed or invalidated."""
        for edge in edges:
            if edge.episodes and (write := by_episode.get(edge.episodes[0])):
                self._report(edge, write)

    def _report(self, edge: EntityEdge, its_input: Write) -> None:
        value = {"value": record_of(edge).value, "options": {}}
        write = replace(its_input, record_id=edge.uuid, value=value, write_id=uuid4().hex)
        with self._self_governor.writing(write):
            pass

    async def _searched(self, method: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        named = self._named(method, args, kwargs)
        groups = named.get("group_ids") or []
        address = address_at(groups[0] if len(groups) == 1 else self._self_adapter.default_group)
        search: Callable[..., Awaitable[Any]] = getattr(self.__wrapped__, method)
        with self._self_governor.searching(address, named.get("query")) as hits:
            found = await search(*args, **kwargs)
            found = self._visible(found) if isinstance(found, list) else self._without_hidden(found)
            hits += map(record_of, found if isinstance(found, list) else found.edges)
        return found

    def _shows(self, item: Any) -> bool:
        return not self._self_governor.hides(address_at(item.group_id))

    def _visible(self, items: list[Any]) -> list[Any]:
        return list(filter(self._shows, items))

    def _without_hidden(self, results: SearchResults) -> SearchResults:
        for kind, one in _SCORED.items():
            items, scores = getattr(results, kind), getattr(results, f"{one}_reranker_scores")
            scores[:] = [s for item, s in zip(items, scores, strict=False) if self._shows(item)]
            items[:] = self._visible(items)
        return results


def _empty(shape: Any, **known: Any) -> Any:
    return shape(**{name: [] for name in shape.model_fields} | known)
