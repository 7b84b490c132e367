from evaluation.floors import breaches


def test_a_figure_beyond_its_limit_is_named(tmp_path):
    floors = tmp_path / "floors.toml"
    floors.write_text('["a/gate.jsonl"]\ncaught.least = 90\n"false holds".most = 3')

    assert breaches({"a/gate.jsonl": {"caught": 90, "false holds": 3}}, floors) == []
    assert breaches({"a/gate.jsonl": {"caught": 89, "false holds": 3.5}}, floors) == [
        "a/gate.jsonl: “caught” fell to 89%, below 90%.",
        "a/gate.jsonl: “false holds” rose to 3.5%, above 3%.",
    ]
