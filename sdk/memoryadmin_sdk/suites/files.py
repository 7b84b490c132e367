"""Reads a suite file. The server checks its cases, as it does those that come by API."""

import tomllib
from pathlib import Path
from typing import Any

from memoryadmin_sdk.suites.errors import SuiteError

MAX_BYTES = 2 * 2**20


def read_suite(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            raise SuiteError(f"{path} is larger than the limit of 2 MiB.")
        document = tomllib.loads(content.decode("utf-8-sig"))
    except OSError as error:
        raise SuiteError(f"{path} cannot be read: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise SuiteError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise SuiteError(f"{path} is not valid TOML: {error}") from None
    if unknown := sorted(document.keys() - {"name", "cases"}):
        raise SuiteError(f"{path} has “{unknown[0]}”. A suite file has only name and [[cases]].")
    if "cases" not in document:
        raise SuiteError(f"{path} has no cases. Start each with a line that says [[cases]].")
    return {"suite": document.get("name", path.stem.replace(".", "-")), "cases": document["cases"]}
