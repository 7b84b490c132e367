"""A memory's runs against comparable runs without it."""

import html
import re
from datetime import UTC, datetime

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from memoryadmin.core.fisher import p_value
from memoryadmin.outcomes import samples
from tests.outcomes.scenes import evaluated, turn


@pytest.fixture(autouse=True)
def _in_the_evening(time_machine):
    time_machine.move_to(datetime.now(UTC).replace(hour=20))


def rated(bad, good, name="check", **options):
    return [evaluated(turn(**options), name, label=x) for x in ["fail"] * bad + ["pass"] * good]


def route(api):
    return f"memories/{api.list('memories')[0]['id']}"


def compared(api):
    return [
        (
            row["name"],
            row["verdict"],
            *((g["bad"], g["runs"]) for g in (row["used"], row["others"])),
        )
        for row in api.get(f"{route(api)}/outcomes")["comparisons"]
    ]


@pytest.mark.parametrize(
    ("table", "expected"),
    [((3, 4, 1, 4), 0.4857143), ((1, 10, 11, 14), 0.0027595), ((0, 2000, 0, 2000), 1)],
)
def test_fishers_test_gives_the_textbook_values(table, expected):
    assert p_value(*table) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(
    ("used", "others", "verdict", "words"),
    [
        ((8, 2), (1, 11), "worse", "Runs went worse with it p = 0.002"),
        ((0, 10), (8, 4), "better", "Runs went better with it"),
        ((5, 5), (3, 9), "no_clear_difference", "No clear difference"),
        ((9, 0), (0, 12), "too_few", "Too few runs to tell"),
        ((10, 0), (0, 0), "too_few", "Too few runs to tell"),
    ],
)
def test_a_claim_needs_enough_runs_and_a_clear_difference(
    analysed, api, reviewer, used, others, verdict, words
):
    analysed(*rated(*used, recalls=True), *rated(*others), turn(recalls=True), turn())
    assert compared(api) == [("check", verdict, (used[0], sum(used)), (others[0], sum(others)))]
    page = reviewer.reads(f"/{route(api)}")
    assert words in page and "This is a correlation" in page


def test_more_names_need_a_clearer_difference(analysed, api):
    runs = [*rated(7, 3, recalls=True), *rated(2, 10)]  # p = 0.027
    analysed(*(evaluated(run, "tone", label="pass") for run in runs))
    assert [row[1] for row in compared(api)] == ["no_clear_difference"] * 2


def test_other_services_and_other_days_are_not_compared(analysed, api):
    analysed(*rated(1, 1, recalls=True), *rated(1, 2), *rated(0, 4, hours_ago=48))
    analysed(*rated(0, 4), *rated(1, 0, recalls=True), service="billing")
    assert compared(api) == [("check", "too_few", (1, 2), (1, 3))]


def test_a_run_with_a_bad_span_and_a_good_one_is_one_bad_run(analysed, api):
    [run] = rated(1, 0, recalls=True)
    analysed(evaluated(run.chats(("user", "More")), "check", label="pass"))
    assert compared(api) == [("check", "too_few", (1, 1), (0, 0))]


def test_a_run_counts_as_uncorrected_only_if_the_user_spoke_again(analysed, api):
    replies = [(True, "No, I moved"), (True, "Thanks"), (True, None), (False, "Ok"), (False, None)]
    for number, (recalls, reply) in enumerate(replies):
        who = {"user": f"u{number}", "thread": f"t{number}" if number % 2 else None}
        first = turn(hours_ago=2, **who)
        if recalls:
            first.memory(
                "search_memory",
                [{"id": "faq", "content": "We ship on Mondays"}],
                {"memoryadmin.scope": "global"},
            )
        analysed(first, *[turn(reply, **who)] * bool(reply))
    assert compared(api) == [("", "too_few", (1, 2), (0, 1))]


def test_scores_with_no_scale_are_said_to_be_left_out(analysed, api, reviewer):
    analysed(evaluated(turn(recalls=True), "stars", 1))
    assert compared(api) == []
    assert "Not counted: 1 outcome of its runs" in reviewer.reads(f"/{route(api)}")
    api.put("outcomes/scales", {"name": "stars", "scale": {"worst": 1, "best": 5}})
    assert compared(api) == [("stars", "too_few", (1, 1), (0, 0))]


def test_each_count_opens_as_many_runs(analysed, api, reviewer):
    bad = rated(2, 0, "a&b", recalls=True)
    analysed(*bad, *rated(0, 1, "a&b", recalls=True), *rated(1, 4, "a&b"))
    links = re.findall(r'href="([^"]+/outcomes/runs[^"]+)">(\d+)', reviewer.opens(f"/{route(api)}"))
    assert [count for _, count in links] == ["2", "3", "1", "5"]
    for url, count in links:
        page = reviewer.client.get(html.unescape(url)).text
        assert len(set(re.findall(r'/traces/(\w{32})"', page))) == int(count)
    listed = api.list(f"{route(api)}/outcomes/runs", name="a&b", went="bad")
    assert {row["trace_id"] for row in listed} == {run.trace_id.hex() for run in bad}


def test_the_work_is_bounded_and_no_run_with_the_memory_passes_for_one_without(
    analysed, api, monkeypatch
):
    monkeypatch.setattr(samples, "MAX_USES", 10)
    monkeypatch.setattr(samples, "MAX_OTHERS", 10)
    counts = []
    for hours in (range(18, 9, -1), range(9, 0, -1)):
        for ago in hours:
            analysed(*rated(2, 0, recalls=True, hours_ago=ago), *rated(0, 5, hours_ago=ago - 0.5))
        with CaptureQueriesContext(connection) as queries:
            [(_, _, used, others)] = compared(api)
        counts.append(len(queries))
        assert 8 <= used[1] <= 10 and others[0] == 0 and 0 < others[1] <= 20
    assert counts[1] <= counts[0]
    assert api.get(f"{route(api)}/outcomes")["sampled"] is True


def test_a_turn_whose_user_went_on_with_another_thread_counts_for_nothing(analysed, api):
    analysed(
        turn(hours_ago=5, thread="old"),
        turn(hours_ago=4, thread="new", recalls=True),
        turn("No, I moved", hours_ago=3, thread="old"),
    )
    assert api.get(f"memories/{api.memory()['id']}/outcomes")["comparisons"] == []
