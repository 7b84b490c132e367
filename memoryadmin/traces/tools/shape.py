from dataclasses import dataclass

from memoryadmin.ledger.words import Op


@dataclass(frozen=True)
class Shape:
    """What a tool does, and where its values are. An empty path means: under the usual names.

    A write's or a delete's paths start at `arguments` or `result`. So does a search's `hits`;
    its `content` and `id` start at one hit. `memoryadmin_sdk.paths` says how a path is spelt.
    """

    op: Op | None  # None: not a memory tool, whatever its name suggests
    content: str = ""
    id: str = ""
    hits: str = ""
