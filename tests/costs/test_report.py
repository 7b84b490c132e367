from datetime import timedelta

import pytest
import time_machine
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from memoryadmin.costs import costs
from memoryadmin.costs.models import Usage
from tests.costs.calls import tokens, usage
from tests.privacy.asking import request_deletion
from tests.screen import Screen
from tests.spans import Run

LOCKER = "Parcels go to the Harbour Street locker."  # 40 characters
EXTRACTOR = ("system", "You are a memory subroutine for an AI.")
PRICES = {"currency": "eur", "prices": {"gpt-4o": {"input": 2.5, "output": 10}}}


def calling(given, made, model="gpt-4o", *, user="ann", release=None, **options):
    told = usage(given, made, model, service__version=release)
    return Run(user, **options).chats(("user", "Hello"), attributes=told)


def test_tokens_are_totalled_by_release_within_the_period(spent):
    old, runs = calling(7, 7, release="1.0", days_ago=40), [calling(100, 10, release="1.0")]
    runs += [calling(200, 20, release="1.0"), calling(50, 5, release="1.1"), calling(1, 1)]
    assert tokens(spent(old, *runs)["by_release"]) == {"1.0": (300, 30), "1.1": (50, 5), "": (1, 1)}
    assert tokens(spent(days=90)["by_release"])["1.0"] == (307, 37)


@pytest.mark.parametrize(
    ("table", "row"),
    [
        ("by=release", "1.0,100,10,,USD"),
        ("list=retrievals&by=store", "notes,1,10"),
        ("list=memories", f"{LOCKER},1,10"),
    ],
)
def test_each_table_is_exported(spent, reviewer, table, row):
    spent(calling(100, 10, release="1.0").recalls("k", LOCKER))
    exported = reviewer.client.get(f"{reviewer.base}/health?{table}&export=csv").getvalue()
    assert row in exported.decode().replace('"', "")


def test_a_run_with_two_stores_counts_for_both_and_once_in_the_total(spent):
    run = Run().recalls("k", LOCKER).chats(("system", LOCKER), attributes=usage(100, 10))
    run.store = "diary"
    report = spent(run.writes("j", "Likes jazz"), calling(5, 1))
    assert tokens(report["by_store"]) == {"notes": (100, 10), "diary": (100, 10), "": (5, 1)}
    assert [row["memory_tokens"] for row in report["by_store"]] == [0, 10, 0]
    assert (report["total"]["input_tokens"], report["total"]["memory_tokens"]) == (105, 10)


def test_memory_counts_in_each_later_call_whose_prompt_has_it(spent):
    run = Run()
    run.span("chat", usage(100, 1))
    run.recalls("k", LOCKER).recalls("k", LOCKER).recalls("j", "Was left out of the prompt")
    for _ in range(2):
        run.chats(("system", f"You know: {LOCKER}"), ("user", "Hi"), attributes=usage(50, 1))
    total = spent(run)["total"]
    assert (total["memory_tokens"], total["memory_share"]) == (20, 0.1)


def test_memory_is_never_more_than_the_input(spent):
    run = Run().recalls("k", LOCKER * 10)
    run.span("chat", usage(30, 1))
    assert spent(run)["total"]["memory_share"] == 1


def test_extraction_is_included_and_shown_apart(spent, api, reviewer):
    api.put("costs/prices", PRICES)
    run = calling(400_000, 100_000).chats(EXTRACTOR, attributes=usage(800_000, 50_000))
    total = spent(run.writes("k", LOCKER))["total"]
    assert (total["input_tokens"], total["extraction_input_tokens"]) == (1_200_000, 800_000)
    assert (total["cost"], total["extraction_cost"], total["currency"]) == (4.5, 2.5, "EUR")
    assert "Extracting memories took 850,000 of those tokens (2.50 EUR)" in reviewer.reads(
        "/health"
    )


def test_tokens_with_no_price_are_counted_and_left_out_of_the_cost(spent, api, reviewer):
    total = spent(calling(10**6, 0, "gpt-4o-2024-08-06"), calling(30, 3, "gpt-4o-mini"))["total"]
    assert (total["cost"], total["unpriced_tokens"]) == (None, 1_000_033)
    api.put("costs/prices", PRICES)
    assert (spent()["total"]["cost"], spent()["total"]["unpriced_tokens"]) == (2.5, 33)
    assert "leaves out 33 tokens that have no price" in reviewer.reads("/health")


def test_an_administrator_prices_the_models_that_were_called(spent, api, administrator, reviewer):
    spent(calling(10**6, 10**6))
    page = Screen(administrator, "/health/prices")
    assert "Enter both prices" in page.fills(**{"form-0-input": "2"}).presses("Save").text
    page.fills(**{"form-0-output": "8"}, currency="$")
    assert "three letters" in page.presses("Save").text
    assert "saved" in page.fills(currency="chf").presses("Save").text
    assert "cost 10.00 CHF" in reviewer.reads("/health")
    assert not Screen(reviewer, "/health/prices").offers("Save")

    page.fills(**{"form-1-model": "gpt-4o", "form-1-input": "1", "form-1-output": "1"})
    assert "has prices in two rows" in page.presses("Save").text
    page.fills(**{"form-0-input": "", "form-0-output": "", "form-1-model": "o3"}).presses("Save")
    assert api.get("costs/prices")["prices"] == {"o3": {"input": 1, "output": 1}}
    assert [row["action"] for row in api.list("audit")].count("prices.set") == 2


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"currency": "euros"}, "three letters"),
        ({"prices": {"m": {"input": -1, "output": 1}}}, "greater than or equal to 0"),
        ({"prices": {"m": {"input": "nan", "output": 1}}}, "input|must be from 0"),
        ({"prices": {"m": {"input": 1}}}, "output"),
        ({"prices": {"m\0": {"input": 1, "output": 1}}}, "printable"),
        ({"prices": {f"m{n}": {"input": 1, "output": 1} for n in range(201)}}, "up to 200"),
    ],
)
def test_bad_prices_are_refused_with_the_cause(api, change, named):
    answer = str(api.put("costs/prices", PRICES | change, expect=400))
    assert any(words in answer for words in named.split("|"))
    assert api.get("costs/prices") == {"currency": "USD", "prices": {}}


def test_a_report_reads_only_totals(project, spent):
    spent(calling(100, 10, release="1.0").writes("k", LOCKER))
    since = timezone.now() - timedelta(days=1)
    with CaptureQueriesContext(connection) as queries:
        report = costs.Report(project, since)
        rows = report.by_release() + report.by_store()
    assert [(row.name, row.tokens) for row in rows] == [("1.0", 110), ("notes", 110)]
    assert not any(Usage._meta.db_table in query["sql"] for query in queries)


def test_an_erased_persons_tokens_leave_the_totals(transactional_db, spent, api, worker):
    spent(calling(100, 10, user="ann"), calling(7, 1, user="bob"))
    request_deletion(api, "ann")
    worker.sweeps()
    assert spent()["total"]["input_tokens"] == 7


def test_counts_outlast_their_spans_until_the_history_expires_unless_held(spent, api):
    spent(calling(100, 10, user="ann"), calling(7, 1, user="bob"))
    with time_machine.travel(timedelta(days=31)):
        assert spent(days=3650)["total"]["input_tokens"] == 107
        assert api.get("status")["spans"] == 0
    api.post("holds", {"matter": "Case 7", "subject": "bob"})
    with time_machine.travel(timedelta(days=366)):
        assert spent(days=3650)["total"]["input_tokens"] == 7


@pytest.mark.parametrize("stores", [("old", "notes"), ("notes", "old")])
def test_merged_stores_count_as_one(spent, api, stores):
    def using_both():
        run = Run()
        for store in stores:
            run.store = store
            run.recalls(store, "Likes green tea")
        return run.chats(("user", "Hi"), attributes=usage(100, 10))

    spent(Run(store=stores[0]).writes("first", "Its store has the lower id"))
    spent(using_both())
    ids = {store["name"]: store["id"] for store in api.list("stores")}
    api.post(f"stores/{ids['old']}/merge", {"into": ids["notes"]})

    report = spent(using_both())
    assert tokens(report["by_store"]) == {"notes": (200, 20)}
    assert report["total"]["input_tokens"] == 200
    retrievals = [(row["name"], row["retrievals"]) for row in api.get("costs")["by_store"]]
    assert retrievals == [("notes", 4)]
