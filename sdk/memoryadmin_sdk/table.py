"""The table of systems against abilities, in Markdown. `make docs` writes it to docs/systems.md."""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from memoryadmin_sdk.adapters import systems
from memoryadmin_sdk.system import ABILITIES

_TESTED = {"library": "The real library", "fake": "A local imitation", "unknown": "Nothing"}
_OPENING = """\
# Memory systems

<!-- Generated from the adapters' declarations by `make docs`. -->

What each adapter can do. A store's page shows the same. Any of them can be [governed](sdk.md), and
those marked so can be [connected](connecting.md). For another, [write an adapter](adapters.md).

**An adapter tested against a local imitation has not been run against the live service.**
[One command](connecting.md#trying-an-adapter) tries it on your own account.
"""


def page(typescript: list[dict[str, Any]]) -> str:
    rows = [
        system.declaration()
        | {
            "title": system.title,
            "page": f"systems/{system.page}.md",
            "form": bool(system.settings),
        }
        for system in systems().values()
    ]
    rows += [
        row | {"title": f"{row['title']} (TypeScript)", "page": "typescript.md", "form": False}
        for row in typescript
    ]
    return "\n".join([_OPENING, *_table(rows), "", "## Limits", *_limits(rows), ""])


def _table(rows: list[dict[str, Any]]) -> Iterator[str]:
    head = ["System", *map(str.capitalize, ABILITIES), "Connect", "Tested against"]
    yield f"| {' | '.join(head)} |"
    yield "|---" * len(head) + "|"
    for row in rows:
        levels = [row["abilities"][name]["level"] for name in ABILITIES]
        cells = [f"[{row['title']}]({row['page']})", *levels, "yes" if row["form"] else "no"]
        yield f"| {' | '.join(cells)} | {_TESTED[row['tested']]} |"


def _limits(rows: list[dict[str, Any]]) -> Iterator[str]:
    for row in rows:
        notes = {name.capitalize(): row["abilities"][name]["note"] for name in ABILITIES}
        notes["An erasure leaves"] = row["leaves"]
        if any(notes.values()):
            yield f"\n### {row['title']}\n"
            yield from (f"- **{name}:** {note}" for name, note in notes.items() if note)


if __name__ == "__main__":
    sys.stdout.write(page(json.loads(Path(sys.argv[1]).read_text(encoding="utf-8"))))
