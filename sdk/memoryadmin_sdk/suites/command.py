"""`memoryadmin-sdk suite`."""

import argparse
import io
import pkgutil
import sys
from pathlib import Path

from memoryadmin_sdk.suites import SuiteError, run_suite
from memoryadmin_sdk.suites.extraction import Extractor


def describe(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("suite", metavar="NAME_OR_FILE", help="a suite on the server, or a .toml file")
    add(
        "--extractor",
        required=True,
        metavar="MODULE:FUNCTION",
        help="takes a conversation's messages, and returns the memories to save",
    )
    add("--release", default="", help="the version under test, by which results are listed")
    add("--max-lost", type=int, default=0, metavar="N", help="lost facts to allow (default: 0)")
    add("--max-invented", type=int, default=0, metavar="N", help="likewise, invented ones")
    command.set_defaults(do=_run)


def _run(options: argparse.Namespace) -> int:
    report = run_suite(
        options.suite,
        _extractor(options.extractor),
        release=options.release,
        max_lost=options.max_lost,
        max_invented=options.max_invented,
    )
    if isinstance(sys.stdout, io.TextIOWrapper):  # a pipe on Windows lacks most characters
        sys.stdout.reconfigure(errors="backslashreplace")
    print(report)
    return int(not report.passed)


def _extractor(name: str) -> Extractor:
    if not all(name.partition(":")) or "/" in name or ".py:" in name:
        raise SuiteError("Give --extractor as module:function, such as my_agent.memory:extract.")
    sys.path.insert(0, str(Path.cwd()))  # as `python -m` does, and an installed command does not
    try:
        extract: Extractor = pkgutil.resolve_name(name)
    except (Exception, SystemExit) as error:
        raise SuiteError(f"{name} could not be loaded. {type(error).__name__}: {error}") from None
    if not callable(extract):
        raise SuiteError(f"{name} is not a function.")
    return extract
