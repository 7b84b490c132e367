"""`memoryadmin-sdk`: runs an executor, the proxy or a suite, sends a spool, or tries adapters."""

import argparse
import json
import logging
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from importlib import import_module
from importlib.util import find_spec

from memoryadmin_sdk.adapter import Adapter
from memoryadmin_sdk.adapters import systems
from memoryadmin_sdk.connecting import connect
from memoryadmin_sdk.connection import Connection, address_and_key, default_connection
from memoryadmin_sdk.contract import CASES, NotApplicable, Rig, run_case
from memoryadmin_sdk.executor import Executor
from memoryadmin_sdk.suites import command as suite_command


def main(arguments: list[str] | None = None) -> int:
    options = _parser().parse_args(arguments)
    try:
        return int(options.do(options))
    except (ValueError, RuntimeError) as error:
        print(error, file=sys.stderr)
        return 2


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("memoryadmin-sdk")
    commands = parser.add_subparsers(required=True)
    commands.add_parser("systems", help="list the systems and their settings").set_defaults(
        do=_list
    )
    send = commands.add_parser("send", help="send the spans that wait in the spool")
    send.add_argument("--timeout", type=float, default=30, help="seconds to keep trying")
    send.add_argument("--claimant", default="", help=argparse.SUPPRESS)
    send.add_argument("--ended", type=json.loads, action="append", help=argparse.SUPPRESS)
    send.set_defaults(do=_send)
    run = commands.add_parser("run", help="carry out a store's commands, until stopped")
    run.add_argument("--name", required=True, help="the store's name in memoryadmin")
    run.add_argument("--copy", default="", help="a stable name for this copy of the store")
    contract = commands.add_parser("contract", help="try the adapter with throwaway records")
    contract.add_argument(
        "--patience", type=float, default=120, help="seconds for a change to show"
    )
    for command, do in ((run, _run), (contract, _contract)):
        command.add_argument("system")
        command.add_argument(
            "settings", nargs="*", metavar="NAME=VALUE", help="or in MEMORYADMIN_STORE_<NAME>"
        )
        command.set_defaults(do=do)
    _describe_proxy(commands.add_parser("mcp", help="govern an MCP memory server, as its proxy"))
    suite_command.describe(commands.add_parser("suite", help="test what an extractor remembers"))
    return parser


def _describe_proxy(proxy: argparse.ArgumentParser) -> None:
    add = proxy.add_argument
    add("--name", required=True, help="the store's name in memoryadmin")
    add("--user", default="", help="the person whose own server this is")
    add("--tenant", default="", help="the organisation of everyone in this store")
    add(
        "--person-entity", default="", metavar="PATTERN", help="as user:*, where * is a person's id"
    )
    add("--user-argument", default="user_id", metavar="NAME", help="names a mapped call's person")
    add("--copy", default="", help="a stable name for this copy of the store")
    add("--header", action="append", default=[], help="'Name: value', to send to the URL")
    add("--port", type=int, help="serve HTTP on this port of 127.0.0.1, in place of stdio")
    add("server", nargs="+", help="the memory server's URL, or -- and its command")
    proxy.set_defaults(do=_proxy)


def _proxy(options: argparse.Namespace) -> int:
    if not find_spec("mcp"):
        raise RuntimeError("The proxy needs an extra: pip install 'memoryadmin-sdk[mcp]'")
    return int(import_module("memoryadmin_sdk.adapters.mcp.command").run(options))


def _adapter(options: argparse.Namespace, name: str) -> Adapter:
    """A secret is better given in the environment, which other users cannot list."""
    declared = systems()[options.system].settings if options.system in systems() else ()
    variables = {
        s.name: os.environ.get(f"MEMORYADMIN_STORE_{s.name.upper()}", "") for s in declared
    }
    if not all("=" in pair for pair in options.settings):
        raise ValueError("Give each setting as NAME=VALUE.")
    given = dict(pair.split("=", 1) for pair in options.settings)
    return connect(options.system, variables | given, name=name)


def _list(options: argparse.Namespace) -> int:
    for key, system in systems().items():
        print(f"{key}: {system.title}{'' if system.settings else ' (only through govern)'}")
        for setting in system.settings:
            default = "required" if setting.default is None else setting.default or "optional"
            print(f"    {setting.name}: {setting.label} ({default})")
    return 0


def _send(options: argparse.Namespace) -> int:
    connection = Connection(*address_and_key(), interval=None)
    if not connection.finish_for(options.claimant, options.ended or [], options.timeout):
        raise RuntimeError("The server did not take the spans. They stay in the spool.")
    return 0


def _run(options: argparse.Namespace) -> int:
    logging.basicConfig()
    connection = default_connection()
    with closing(_adapter(options, options.name)) as adapter, closing(connection):
        adapter.copy_name = options.copy
        connection.add(adapter, Executor(adapter, connection.server))
        print(f"Carrying out commands for “{options.name}”. Stop with Ctrl-C.", flush=True)
        with suppress(KeyboardInterrupt):
            threading.Event().wait()
    return 0


def _contract(options: argparse.Namespace) -> int:
    @contextmanager
    def rig(connection: Connection) -> Iterator[Rig]:
        with closing(_adapter(options, "contract")) as adapter:
            yield Rig(adapter=adapter, page=100, patience=options.patience)

    _adapter(options, "contract").close()  # a wrong setting is told once, not for each case
    outcomes = set()
    for case in CASES:
        outcome, why = "passed", ""
        try:
            run_case(case, rig)
        except NotApplicable as reason:
            outcome, why = "skipped", f": {reason}"
        except Exception as error:  # the store's own errors are findings too
            outcome, why = "FAILED", f": {type(error).__name__}: {error}"
        outcomes.add(outcome)
        print(f"{outcome:8}{case.__name__.replace('_', ' ')}{why}", flush=True)
    if outcomes == {"skipped"}:
        raise RuntimeError("Nothing was tried: this system has no call that makes a test record.")
    return int("FAILED" in outcomes)


if __name__ == "__main__":
    sys.exit(main())
