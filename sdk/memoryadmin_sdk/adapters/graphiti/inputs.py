"""What Graphiti extracts from: as the gate is shown it, and as it is submitted once approved."""

import re
from datetime import datetime
from typing import Any

from graphiti_core import Graphiti
from graphiti_core.edges import EntityEdge
from graphiti_core.nodes import EntityNode, EpisodeType, EpisodicNode
from graphiti_core.utils.bulk_utils import RawEpisode
from graphiti_core.utils.datetime_utils import ensure_utc

from memoryadmin_sdk.conversation import Said, said_by

TRIPLET = {
    "source_node": EntityNode,
    "edge": EntityEdge,
    "target_node": EntityNode,
    "episode": EpisodicNode,
}

_TYPES = ("entity_types", "edge_types", "edge_type_map")
_SPEAKER = re.compile(r"^(?:([\w .-]+?) ?\()?(user|assistant|tool|function)\)?: ?", re.I | re.M)


def said_in(episode: RawEpisode) -> list[Said]:
    """A message is lines of `role: text` or `name (role): text`. All else is a document."""
    text = episode.content
    if episode.source != EpisodeType.message:
        return [Said("document", episode.source_description, text)]
    said, turns = list[Said](), list(_SPEAKER.finditer(text))
    for turn, end in zip(turns, [*(t.start() for t in turns[1:]), len(text)], strict=False):
        name, role = turn[1] or "", turn[2].lower()
        if role in ("tool", "function"):
            # To the end, since a tool's result can itself have a line that begins with "user:".
            return [*said, *said_by("tool", text[turn.end() :], name)]
        said += said_by(role, text[turn.end() : end].strip(), name)
    return said


def episode_value(episode: RawEpisode) -> dict[str, str]:
    return {"episode": episode.content, "source_description": episode.source_description}


def triplet_value(arguments: dict[str, Any]) -> dict[str, Any]:
    vectors = {"name_embedding", "fact_embedding"}
    parts = {name: part for name in TRIPLET if (part := arguments.get(name))}
    return {name: part.model_dump(mode="json", exclude=vectors) for name, part in parts.items()}


class Inputs:
    def __init__(self, graphiti: Graphiti) -> None:
        self._graphiti = graphiti
        self._types: dict[str, dict[str, Any]] = {}

    def options(self, episode: RawEpisode, others: dict[str, Any], *, bulk: bool) -> dict[str, Any]:
        """Classes cannot be sent to the server, so they are kept here and named there."""
        types = {name: others[name] for name in _TYPES if others.get(name)}
        key = repr(types) if types else ""
        self._types[key] = types
        plain = {name: given for name, given in others.items() if name not in (*_TYPES, "group_id")}
        if saga := plain.get("saga"):
            plain["saga"] = getattr(saga, "name", saga)
        outline = episode.model_dump(mode="json", exclude={"content", "source_description"})
        return {"input": True, "episode": outline, "bulk": bulk, "types": key, "arguments": plain}

    async def submit(self, group: str, value: dict[str, Any], options: dict[str, Any]) -> None:
        if "episode" not in options:
            parts: dict[str, Any] = {
                name: TRIPLET[name](**part | {"group_id": group}) for name, part in value.items()
            }
            await self._graphiti.add_triplet(**parts)
            return
        if options["types"] and options["types"] not in self._types:
            raise LookupError("The application has not used this episode's types since it started.")
        episode = RawEpisode(
            content=value["episode"],
            source_description=value["source_description"],
            **options["episode"],
        )
        if not episode.uuid and await self._has(group, episode.reference_time, episode.content):
            return
        others = options["arguments"] | self._types.get(options["types"], {})
        others["group_id"] = group or None
        if options["bulk"]:
            await self._graphiti.add_episode_bulk([episode], **others)
        else:
            fields = dict(episode)
            await self._graphiti.add_episode(episode_body=fields.pop("content"), **fields, **others)

    async def _has(self, group: str, at: datetime, content: str) -> bool:
        """An earlier try may have succeeded."""
        latest = await self._graphiti.retrieve_episodes(at, last_n=50, group_ids=[group])
        # Kuzu returns times without their zone.
        return (content, ensure_utc(at)) in {(e.content, ensure_utc(e.valid_at)) for e in latest}
