"""Anthropic's memory tool: its own files, or a backend that the application wrote."""

from memoryadmin_sdk.system import Setting, System, partly

_TOOLS = "anthropic.lib.tools._beta_builtin_memory_tool"
_TRANSCRIPT = "The application's copy of each conversation may quote a file, and was not searched."

FILES = System(
    key="anthropic-memory-tool",
    title="Anthropic memory tool",
    leaves=f"{_TRANSCRIPT} Backups and the disk's free blocks were not searched.",
    tested="library",
    package="anthropic",
    connects_with="",
    module=f"{__name__}.opening",
    marks=(
        f"{_TOOLS}:BetaLocalFilesystemMemoryTool",
        f"{_TOOLS}:BetaAsyncLocalFilesystemMemoryTool",
    ),
    settings=(
        Setting("root", "Directory", "path"),
        Setting(
            "pattern",
            "Folder of a person's files",
            default="{subject}/memories",
            help="Names between slashes, with {subject}, {tenant} or *. Other folders are shared.",
        ),
    ),
)
SUBCLASS = System(
    key="anthropic-memory-subclass",
    title="Anthropic memory tool, own backend",
    list=partly("What `view` shows, of the people whose tools this process has governed."),
    hold=partly("Exactly, if the backend applies an edit as Anthropic's own does."),
    erase=partly("Needs `tool_for`, unless this process has governed the person's tool."),
    leaves=f"{_TRANSCRIPT} What the backend keeps and `view` does not show was not read back.",
    tested="library",
    package="anthropic",
    module=f"{__name__}.opening",
    marks=(f"{_TOOLS}:BetaAbstractMemoryTool", f"{_TOOLS}:BetaAsyncAbstractMemoryTool"),
)
SYSTEMS = (FILES, SUBCLASS)
