"""Governs or connects an AgentCore memory."""

from collections.abc import Sequence
from typing import Any

from memoryadmin_sdk.adapters.bedrock import agents
from memoryadmin_sdk.adapters.bedrock.agentcore_adapter import AgentCoreAdapter
from memoryadmin_sdk.adapters.bedrock.agentcore_client import GovernedAgentCore, short_id
from memoryadmin_sdk.adapters.bedrock.client import GovernedClient, opened, suitable
from memoryadmin_sdk.adapters.bedrock.namespaces import Namespaces
from memoryadmin_sdk.governor import Setup
from memoryadmin_sdk.ownership import Ownership

SERVICE = "bedrock-agentcore"


def wrap(client: Any, setup: Setup, **options: Any) -> GovernedClient:
    """Every boto3 client comes here, because only its service's name tells what it is."""
    if client.meta.service_model.service_name == agents.SERVICE:
        return agents.wrap(client, setup, **options)
    return _wrap(client, suitable(client, SERVICE, setup), setup, **options)


def connect(settings: dict[str, str], name: str) -> AgentCoreAdapter:
    namespaces = Namespaces(settings["namespaces"])
    client = opened(SERVICE, settings)
    return AgentCoreAdapter(client, settings["memory_id"], namespaces, name, Ownership())


def _wrap(
    given: Any, client: Any, setup: Setup, *, memory_id: str, namespaces: str | Sequence[str]
) -> GovernedAgentCore:
    templates, memory = Namespaces(namespaces), short_id(memory_id)
    adapter = AgentCoreAdapter(client, memory_id, templates, setup.name, setup.ownership)
    return GovernedAgentCore(given, memory, setup.governor(memory, lambda: adapter, anew=True))
