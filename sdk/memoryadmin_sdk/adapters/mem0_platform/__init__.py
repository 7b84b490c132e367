"""Mem0's hosted platform. An address is a memory's user, agent, app and run ids."""

from memoryadmin_sdk.system import Setting, System, partly

PLATFORM = System(
    key="mem0_platform",
    title="Mem0 Platform",
    observe=partly(
        "Inputs, edits and reads. An extracted fact is first seen in a read or an inventory, and "
        "a bulk delete in an inventory."
    ),
    hold=partly("Holds the input, since Mem0 extracts on its own servers."),
    restore=partly("Word for word, under a new id, beside any memory that it had superseded."),
    expire=partly("A memory goes with those that it superseded. Its history may stay."),
    erase=partly("Memories and the user's profile. Mem0's event log and history may stay."),
    keeps_ids=False,
    leaves=(
        "What Mem0 filed under an agent alone names no user, and stays. Its exports and backups "
        "cannot be checked."
    ),
    tested="fake",
    package="mem0ai",
    connects_with="",
    module=f"{__name__}.governed",
    marks=("mem0.client.main:MemoryClient", "mem0.client.main:AsyncMemoryClient"),
    settings=(
        Setting("api_key", "API key", "secret"),
        Setting("url", "API URL", "url", "https://api.mem0.ai"),
    ),
)
SYSTEMS = (PLATFORM,)
