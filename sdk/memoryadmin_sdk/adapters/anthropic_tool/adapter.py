"""Needs no framework, so that a server without `anthropic` can connect to the tool's files."""

from memoryadmin_sdk.adapters.anthropic_tool import FILES
from memoryadmin_sdk.adapters.directory.adapter import DirectoryAdapter


class FilesAdapter(DirectoryAdapter):
    system = FILES
    filters_reads = True
