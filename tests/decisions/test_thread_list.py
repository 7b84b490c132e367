import pytest

from memoryadmin.decisions import thread_list
from tests.spans import Run


@pytest.fixture
def talks(exporter):
    exporter.export(
        Run("ann", thread="old", days_ago=9),
        Run("bob", thread="long", days_ago=8),
        *(Run("bob", thread="long", days_ago=day) for day in (5, 4, 3)),
        Run("cy", days_ago=2),
        Run("ann", thread="a/b?c", days_ago=1),
    )


def test_each_thread_is_listed_once_and_the_latest_first(talks, api, reviewer):
    rows = api.list("threads")

    assert [(row["id"], row["subject"]) for row in rows] == [
        ("a/b?c", "ann"),
        ("long", "bob"),
        ("old", "ann"),
    ]
    assert rows[1]["first_run_at"] < rows[1]["latest_run_at"]
    assert [row["id"] for row in api.list("threads", q="bob")] == ["long"]
    assert "/thread?id=a%2Fb%3Fc" in reviewer.opens("/threads")
    assert "No thread matches" in reviewer.reads("/threads", q="zed")


@pytest.mark.parametrize(("runs", "limit", "pages"), [(2, 100, 4), (900, 1, 3), (3, 1, 4)])
def test_a_page_reads_only_so_many_runs_and_paging_misses_nothing(
    talks, api, monkeypatch, runs, limit, pages
):
    monkeypatch.setattr(thread_list, "RUNS_A_PAGE", runs)
    answers = [api.get("threads", limit=limit)]
    while answers[-1]["next"]:
        answers.append(api.client.get(answers[-1]["next"]).json())

    assert [row["id"] for page in answers for row in page["results"]] == ["a/b?c", "long", "old"]
    assert len(answers) <= pages


@pytest.mark.parametrize("runs", [900, 1], ids=["few matches", "many"])
def test_a_search_finds_a_person_in_any_run_of_a_thread(talks, exporter, api, monkeypatch, runs):
    monkeypatch.setattr(thread_list, "RUNS_A_PAGE", runs)
    exporter.export(Run("dee", thread="long", days_ago=6))
    assert [(row["id"], row["subject"]) for row in api.list("threads", q="dee")] == [
        ("long", "bob")
    ]


def test_with_no_thread_the_page_says_how_to_get_one(exporter, reviewer):
    exporter.export(Run())
    assert "gen_ai.conversation.id" in reviewer.reads("/threads", page="nonsense")


def test_a_compaction_names_its_checkpoints_and_search_finds_them(analysed, api, reviewer):
    run = Run(thread="t").saves("create_checkpoint", {"checkpoint.id": "cp-1"})
    run.saves("compact_session", {"session.items": 2})
    analysed(run.saves("create_checkpoint", {"checkpoint.id": "cp-2"}))

    page = reviewer.reads("/thread", id="t")
    assert "before this compaction is cp-1. The shortened history was saved as cp-2." in page
    compaction = api.get("thread", id="t")["runs"][0]["operations"][1]
    assert (compaction["checkpoint_before"], compaction["checkpoint_after"]) == ("cp-1", "cp-2")
    [found] = api.get("search", q="cp-2")["checkpoints"]
    assert (found["thread"], found["trace_id"]) == ("t", run.trace_id.hex())
    assert f"?span={run.spans[-1].span_id.hex()}" in reviewer.opens("/search", q="cp-2")
