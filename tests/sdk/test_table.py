import json
from pathlib import Path

import pytest

from memoryadmin_sdk.adapters import systems
from memoryadmin_sdk.system import ABILITIES
from memoryadmin_sdk.table import page
from tests.cast import text_of

ROOT = Path(__file__).parents[2]
TABLE = (ROOT / "docs" / "systems.md").read_text()


def test_the_manuals_table_is_what_the_adapters_declare():
    typescript = json.loads((ROOT / "sdk/js/src/systems.json").read_text())
    assert page(typescript) == TABLE, "Run `make docs`."


@pytest.mark.parametrize("key", systems())
def test_a_stores_page_shows_its_row_of_the_table(key, exporter, api, reviewer):
    system = systems()[key]
    announced = {"store": "s", "copy": "c", "system": system.title, "layer": system.layer}
    exporter.post("commands/lease", announced | {"declaration": system.declaration()})
    [store] = api.list("stores")
    shown = text_of(reviewer.opens(f"/stores/{store['id']}"))

    [row] = [line for line in TABLE.splitlines() if line.startswith(f"| [{system.title}]")]
    for ability, level in zip(ABILITIES, row.split(" | ")[1:], strict=False):
        assert f"{ability.capitalize()} {level}" in shown
    assert ("not been run against the live service" in shown) == ("imitation" in row)
    assert (ROOT / "docs" / "systems" / f"{system.page}.md").exists()
