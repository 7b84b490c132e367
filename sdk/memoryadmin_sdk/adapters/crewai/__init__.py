"""CrewAI's unified memory, in its LanceDB table."""

from memoryadmin_sdk.system import Setting, System, partly

CREWAI = System(
    key="crewai",
    title="CrewAI memory",
    expire=partly("LanceDB keeps a deleted memory in its files until it compacts them."),
    leaves="Flow states, checkpoints, logs and output files that the application turned on remain.",
    tested="library",
    package="lancedb",
    module=f"{__name__}.adapter",
    marks=(
        "crewai.memory.unified_memory:Memory",
        "crewai.memory.memory_scope:MemoryScope",
        "crewai.memory.memory_scope:MemorySlice",
        "crewai.crew:Crew",
    ),
    settings=(
        Setting("path", "Folder of the memory", "path", help="It contains memories.lance."),
        Setting(
            "task_outputs",
            "File of task outputs",
            "path",
            help="latest_kickoff_task_outputs.db, which has the last run's prompts.",
        ),
        Setting(
            "scope",
            "Scope of a person's memories",
            default="/customer/{subject}",
            help="Labels between slashes, with {subject}, {tenant} or *. Other scopes are shared.",
        ),
        Setting("table", "Table", default="memories"),
    ),
)
SYSTEMS = (CREWAI,)
