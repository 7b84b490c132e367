import pytest

from memoryadmin_sdk.paths import follow, leaves

CALL = {
    "rows": [{"name": "ann", "notes": ["Tea", "Jazz"]}, {"notes": ["Bees"]}, {"name": "cy"}],
    "text": '{"ref": 7, "tags": ["a"]}',
}


@pytest.mark.parametrize(
    ("path", "found"),
    [
        ("rows.0.notes.1", "Jazz"),
        ("rows[].notes[]", ["Tea", "Jazz", "Bees"]),
        ("rows[].name", ["ann", "cy"]),
        ("text.ref", 7),
        ("text.tags[]", ["a"]),
        ("text.ref[]", [7]),
        ("rows.9.name", None),
        ("rows.name", None),
        ("absent[].name", []),
    ],
)
def test_a_path_leads_through_objects_lists_and_json_text(path, found):
    assert follow(CALL, path) == found


def test_a_leaf_is_named_by_a_path_without_positions():
    assert dict(leaves(CALL, "call")) == {
        "call.rows[].name": "cy",
        "call.rows[].notes[]": "Bees",
        "call.text.ref": "7",
        "call.text.tags[]": "a",
    }
