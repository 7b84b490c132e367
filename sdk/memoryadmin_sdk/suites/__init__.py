"""Regression tests for memory: `run_suite("support", extract, release="1.4")`."""

import asyncio
import os
from contextlib import closing
from pathlib import Path
from typing import Any

from memoryadmin_sdk.suites.client import SuiteClient
from memoryadmin_sdk.suites.errors import SuiteError
from memoryadmin_sdk.suites.extraction import Extractor, extract_async, extract_each
from memoryadmin_sdk.suites.files import read_suite
from memoryadmin_sdk.suites.report import Report, Result

__all__ = ["Report", "Result", "SuiteError", "arun_suite", "run_suite"]


def run_suite(
    name_or_path: str | os.PathLike[str],
    extract: Extractor,
    *,
    release: str = "",
    max_lost: int = 0,
    max_invented: int = 0,
    url: str = "",
    key: str = "",
) -> Report:
    """Gives each conversation to `extract(messages)`, and has the server judge its memories.

    `extract` may be async. It takes an admin key, by default from MEMORYADMIN_ADMIN_KEY. A run that
    fails is returned like any other. `SuiteError` means that there was no run.
    """
    run = _terms(name_or_path, release, max_lost, max_invented)
    with closing(SuiteClient(url, key)) as client:
        return client.submit(run, extract_each(extract, client.conversations(run)))


async def arun_suite(
    name_or_path: str | os.PathLike[str],
    extract: Extractor,
    *,
    release: str = "",
    max_lost: int = 0,
    max_invented: int = 0,
    url: str = "",
    key: str = "",
) -> Report:
    """As `run_suite`, for an extractor that must run in the caller's event loop."""
    run = _terms(name_or_path, release, max_lost, max_invented)
    with closing(SuiteClient(url, key)) as client:
        cases = await asyncio.to_thread(client.conversations, run)
        results = [await extract_async(extract, case) for case in cases]
        return await asyncio.to_thread(client.submit, run, results)


def _terms(
    suite: str | os.PathLike[str], release: str, max_lost: int, max_invented: int
) -> dict[str, Any]:
    is_name = isinstance(suite, str) and not any(mark in suite for mark in "./\\")
    named = {"suite": suite} if is_name else read_suite(Path(suite))
    return named | {"release": release, "max_lost": max_lost, "max_invented": max_invented}
