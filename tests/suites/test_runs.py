import pytest

from memoryadmin.suites import runs
from tests.cast import Key, database_text
from tests.spans import Run
from tests.suites.cases import GOOD, MOVING, add, problems, run

YACHT = "Owns a sailing yacht"


def test_a_failing_run_is_no_baseline_for_the_next(api):
    add(api)
    first, again = (run(api, [GOOD[0], YACHT]) for _ in range(2))
    assert problems(first) == [("new", "lost", "Has two cats"), ("new", "invented", YACHT)]
    assert problems(again) == [("still", "lost", "Has two cats"), ("still", "invented", YACHT)]
    assert (first["passed"], again["passed"]) == (False, False)


def test_what_is_fixed_is_told_once(api):
    add(api)
    run(api, [GOOD[0], YACHT])
    fixed = run(api)
    assert problems(fixed) == [("fixed", "lost", "Has two cats"), ("fixed", "invented", YACHT)]
    assert (fixed["passed"], fixed["counts"]["lost"], problems(run(api))) == (True, 0, [])


def test_the_limits_allow_so_many_and_no_more(api):
    add(api)
    assert run(api, [GOOD[0], YACHT], max_lost=1, max_invented=1)["passed"]
    assert run(api, [YACHT], max_lost=1, max_invented=1)["failures"] == [
        "2 facts were lost, and the limit is 1."
    ]


def test_an_error_fails_the_run_and_fixes_nothing(api):
    add(api)
    run(api, [])
    answer = run(api, [], error="TimeoutError: no answer", max_lost=9)
    assert problems(answer) == [("new", "error", "TimeoutError: no answer")]
    assert answer["failures"] == ["The extractor failed on 1 case."]


def test_taking_a_lost_fact_off_the_list_is_no_fix(api):
    case = add(api)
    run(api, GOOD[:1])
    edit = {"remember": ["Lives in Porto"]}
    edited = api.client.patch(f"/api/v1/suite-cases/{case['id']}", edit, "application/json")
    assert edited.json() == case | edit
    assert problems(run(api, GOOD[:1])) == []


def test_a_run_must_cover_every_case(api):
    add(api), add(api, name="Second")
    assert "no result for the case “Second”" in run(api, expect=409)["detail"]
    assert api.list("suite-runs") == []


def test_a_suite_with_no_cases_does_not_pass(api):
    assert api.client.delete(f"/api/v1/suite-cases/{add(api)['id']}").status_code == 204
    assert "has no cases" in run(api, expect=409)["detail"]


def test_results_are_listed_by_release(api):
    add(api)
    run(api, release="1.3"), run(api, release="1.4"), run(api, [], release="1.4")
    [suite] = api.list("suites")
    releases = api.list(f"suites/{suite['id']}/releases")
    assert [(r["release"], r["runs"], r["latest"]["passed"]) for r in releases] == [
        ("1.4", 2, False),
        ("1.3", 1, True),
    ]
    assert len(api.list("suite-runs", suite="support", release="1.4")) == 2


def test_an_old_run_keeps_only_its_counts(api, monkeypatch):
    monkeypatch.setattr(runs, "DETAILED_RUNS", 1)
    add(api)
    old, new = (f"suite-runs/{run(api)['id']}" for _ in range(2))
    assert (api.get(old)["counts"]["kept"], api.get(old)["results"]) == (2, [])
    assert len(api.get(new)["results"]) == 2


def test_a_files_cases_replace_those_of_its_last_run(api):
    run(api, GOOD[:1], cases=[MOVING, MOVING | {"name": "Old"}], others={"Old": []})
    answer = run(api, cases=[MOVING | {"forbid": []}])
    assert problems(answer) == [("fixed", "lost", "Has two cats")]
    assert [(c["name"], c["forbid"]) for c in api.list("suite-cases")] == [("Moving", [])]
    assert "kept in a file" in add(api, 409, name="New")["detail"]


def test_a_file_cannot_replace_the_cases_that_members_saved(api):
    add(api, name="Saved")
    assert "kept on the server" in run(api, expect=409, cases=[MOVING])["detail"]
    assert [case["name"] for case in api.list("suite-cases")] == ["Saved"]


def test_planning_a_run_stores_nothing(api):
    planned = api.post("suite-runs/plan", {"suite": "support", "cases": [MOVING]})
    assert (planned["cases"][0]["messages"], api.list("suites")) == (MOVING["messages"], [])


def test_secrets_are_masked_and_can_still_be_forbidden(api):
    said = "My card is 4111 1111 1111 1111."
    add(api, messages=[{"role": "user", "content": said}], remember=[], forbid=[said])
    assert problems(run(api, [f"Card is {said[11:]}"])) == [
        ("new", "forbidden", "My card is [masked card number].")
    ]
    run(api, [], error=f"ValueError: {said}", release=said)
    assert "4111 1111" not in database_text()


def test_the_audit_log_has_ids_only(api):
    add(api), api.post("suite-runs/plan", {"suite": "support"}), run(api)
    entries = [each for each in api.list("audit") if "suite" in each["action"]]
    assert [e["action"] for e in entries] == ["suite.ran", "viewed.suite-cases", "suite.case_added"]
    assert "Moving" not in str(entries)


@pytest.mark.parametrize("role", ["agent", "privacy"])
def test_only_an_admin_key_reads_or_runs_a_suite(project, api, role):
    case, key = add(api), Key(project, role)
    for route in (
        "suites",
        "suite-cases",
        f"suite-cases/{case['id']}",
        f"suite-runs/{run(api)['id']}",
    ):
        assert key.client.get(f"/api/v1/{route}").status_code == 403
    key.post("suite-runs/plan", {"suite": "support"}, 403), run(key, expect=403), add(key, 403)


@pytest.mark.parametrize(
    ("fields", "error"),
    [
        ({"suite": "a/b"}, "letters, digits"),
        ({"messages": []}, "There are no messages."),
        ({"messages": [{"role": "robot", "content": "Hi"}]}, "A role is one of user"),
        ({"messages": [{"role": "user", "content": "x" * 20_000}] * 6}, "limit of 100,000"),
        ({"remember": ["x"] * 51}, "limit of 50 facts"),
        ({"remember": "Likes tea"}, "must be a list of facts"),
        ({"forbid": ["Has two cats"]}, "also a fact to remember"),
        ({"remembers": []}, "This is not a field."),
        ({"tenant": "acme"}, "A tenant needs a subject."),
    ],
)
def test_a_bad_case_is_refused_with_the_cause(api, fields, error):
    assert error in str(add(api, 400, **fields))


def test_a_run_has_a_limit_on_its_statements(api):
    add(api)
    notes = "\n".join(f"Note {number}" for number in range(2600))
    assert "limit for a run is 5,000" in run(api, [notes, notes], 409)["detail"]


def test_a_saved_trace_keeps_its_order_and_a_repeated_answer(exporter, api):
    said = [("user", "Book a table."), ("assistant", "For tonight?"), ("user", "Yes")]
    said += [("assistant", "Are you allergic to peanuts?"), ("user", "Yes")]
    trace = Run(says="Yes").chats(*said, answer="Noted.")
    exporter.export(trace)
    case = api.post("suite-cases", {"suite": "support", "trace": trace.trace_id.hex()})
    turns = [(turn["role"], turn["content"]) for turn in case["messages"]]
    assert turns == [*said, ("assistant", "Noted.")]


def test_an_edit_cannot_forbid_a_fact_to_remember(api):
    route = f"/api/v1/suite-cases/{add(api)['id']}"
    answer = api.client.patch(route, {"forbid": ["Lives in Porto"]}, "application/json")
    assert (answer.status_code, "is also a fact to remember" in answer.text) == (400, True)
