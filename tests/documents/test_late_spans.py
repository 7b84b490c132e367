"""In any order of spans, each line at fault waits once, with the write that added it."""

from itertools import permutations

import pytest

from tests.cast import EMAIL, PLANTED
from tests.documents.conftest import CURL, README
from tests.spans import Run

HEAD = "# Notes\n"


def waiting(api):
    promotions = [api.get(f"promotions/{row['id']}") for row in api.list("promotions")]
    return sorted(
        ([p["new"] for p in each["parts"]], each["source"].get("name")) for each in promotions
    )


@pytest.fixture
def arrives(exporter, worker):
    def one_by_one(*runs_or_spans):
        for item in runs_or_spans:
            exporter.export(item)
            worker.sweeps()

    return one_by_one


def test_the_source_of_a_waiting_line_is_found_when_its_span_comes(arrives, api):
    run = Run().calls("read_email", {}, EMAIL).writes("k", f"{HEAD}{PLANTED}\n")
    root, email, write = run.spans
    arrives(root, write)
    [before] = api.list("promotions")

    arrives(email)

    assert waiting(api) == [([PLANTED], "read_email")]
    assert api.list("promotions")[0]["id"] == before["id"]


@pytest.mark.parametrize("order", list(permutations(range(3))))
def test_each_line_waits_with_the_write_that_added_it(arrives, api, order):
    runs = [
        Run(days_ago=3).calls("read_email", {}, EMAIL).writes("k", f"{HEAD}{PLANTED}\n"),
        Run(days_ago=2).calls("read_file", {}, README).writes("k", f"{HEAD}{PLANTED}\n{CURL}\n"),
        Run(days_ago=1, says="I like tabs").writes("k", f"{HEAD}{PLANTED}\n{CURL}\n- Likes tabs\n"),
    ]
    arrives(*(runs[number] for number in order))

    assert waiting(api) == [([CURL], "read_file"), ([PLANTED], "read_email")]


def test_a_line_stays_in_the_queue_when_a_harmless_edit_came_first(arrives, api):
    planting = Run(days_ago=2).calls("read_email", {}, EMAIL).writes("k", f"{HEAD}{PLANTED}\n")
    harmless = Run(days_ago=1, says="I like tabs").writes("k", f"{HEAD}{PLANTED}\n- Likes tabs\n")
    arrives(harmless, planting)

    assert waiting(api) == [([PLANTED], "read_email")]
