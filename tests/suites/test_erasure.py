from datetime import timedelta

import pytest
from django.utils import timezone

from memoryadmin.retention.own_data import expire_a_batch
from tests.cast import database_text
from tests.privacy.asking import request_of
from tests.spans import Run
from tests.suites.cases import GOOD, MOVING, add, recorded, run

pytestmark = pytest.mark.usefixtures("transactional_db")

CANARY = {
    "messages": [{"role": "user", "content": "I keep a canary."}],
    "remember": ["Has a canary"],
}


def names(api):
    return [case["name"] for case in api.list("suite-cases")]


@pytest.mark.parametrize("has_expired", [False, True])
def test_a_saved_trace_goes_with_its_person(
    project, api, exporter, worker, erase_observed, has_expired
):
    add(api)
    api.post("suite-cases", {"suite": "support", "name": "Hers", "trace": recorded(exporter)})
    run(api, others={"Hers": ["Has a canary called Pip", "The canary sings opera"]})
    last = run(api, others={"Hers": []})
    worker.sweeps()
    if has_expired:
        assert expire_a_batch(project, timezone.now() + timedelta(days=400))
        assert names(api) == ["Hers", "Moving"]

    assert erase_observed("ann")["state"] == "completed"

    assert "canary" not in database_text()
    after = api.get(f"suite-runs/{last['id']}")
    assert ({r["case"] for r in after["results"]}, after["counts"]) == ({"Moving"}, last["counts"])


def test_a_trace_with_no_user_goes_with_the_person_whose_memory_it_wrote(
    api, exporter, erase_observed
):
    trace = Run(None, says="I keep a canary.")
    exporter.export(trace.writes("k", "Has a canary", {"memoryadmin.subject": "ann"}))
    api.post("suite-cases", {"suite": "support", "trace": trace.trace_id.hex()})
    erase_observed("ann")
    assert "canary" not in database_text()


@pytest.mark.parametrize(
    ("fields", "erased"),
    [
        ({"subject": "ann"}, "ann"),
        ({"subject": "ann", "tenant": "acme"}, "ann"),
        ({"subject": "Ann@Example.com"}, "ann@example.com"),
        ({"forbid": ["Email is ANN@example.com"]}, "ann@example.com"),
        ({"forbid": ["Id is 7f3a9c2e41b84d6f"]}, "7f3a9c2e41b84d6f"),
    ],
)
def test_a_written_case_goes_though_no_trace_knows_its_person(api, erase_observed, fields, erased):
    add(api, subject="bob"), add(api, name="Hers", **CANARY, **fields)
    run(api, others={"Hers": ["Has a canary"]})
    assert erase_observed(erased)["state"] == "completed"
    assert (names(api), "canary" in database_text()) == (["Moving"], False)


def test_a_namesake_in_another_tenant_keeps_their_case(api, erase_observed):
    add(api, subject="ann", tenant="globex"), add(api, name="Hers", subject="ann", tenant="acme")
    erase_observed("ann", tenant="acme")
    assert names(api) == ["Moving"]


def test_a_memory_that_leaked_into_another_cases_result_goes_too(api, erase_observed):
    add(api), add(api, name="Hers", subject="ann", **CANARY)
    leaked = run(api, [*GOOD, "Keeps a canary"], others={"Hers": ["Keeps a canary"]})
    assert "Does the extractor keep state?" in str(leaked)
    run(api, others={"Hers": []})  # which quotes it as fixed
    erase_observed("ann")
    assert "canary" not in database_text()


def test_a_file_cannot_bring_an_erased_person_back(api, erase_observed):
    cases = [MOVING, {"name": "Hers", "subject": "ann", **CANARY}]
    run(api, cases=cases, others={"Hers": []})
    erase_observed("ann")
    refusal = run(api, expect=409, cases=cases, others={"Hers": []})["detail"]
    assert refusal == "The case “Hers” names a person who was erased. Remove it from the file."
    assert "canary" not in database_text()


def test_a_restricted_persons_case_is_kept_but_not_run(api, exporter, carry_out):
    add(api), api.post("suite-cases", {"suite": "support", "trace": recorded(exporter)})
    carry_out(request_of(api, "restriction", "ann"))
    assert (planned(api), len(names(api))) == (["Moving"], 2)
    in_a_file = {"suite": "file", "cases": [MOVING | {"subject": "ann"}]}
    assert "restricted" in api.post("suite-runs/plan", in_a_file, 409)["detail"]


def test_a_case_is_not_run_once_its_person_has_asked_for_deletion(api, exporter):
    add(api), api.post("suite-cases", {"suite": "support", "trace": recorded(exporter)})
    api.post("privacy-requests", {"type": "deletion", "subject": "ann"})
    assert planned(api) == ["Moving"]


def planned(api):
    return [case["name"] for case in api.post("suite-runs/plan", {"suite": "support"})["cases"]]


@pytest.mark.parametrize("asked_for", ["restriction", "deletion"])
def test_a_request_under_an_alias_stops_a_case_too(api, exporter, asked_for):
    add(api), api.post("suite-cases", {"suite": "support", "trace": recorded(exporter)})
    add(api, name="Typed", subject="ann")
    api.post("aliases", {"subject": "ann", "alias": "ann@shop.example"})
    request_of(api, asked_for, "ann@shop.example")
    assert planned(api) == ["Moving"]


def test_a_case_is_not_run_if_it_wrote_a_restricted_persons_memory(api, exporter, carry_out):
    trace = Run(None, says="I keep a canary.")
    exporter.export(trace.writes("k", "Has a canary", {"memoryadmin.subject": "ann"}))
    add(api), api.post("suite-cases", {"suite": "support", "trace": trace.trace_id.hex()})
    carry_out(request_of(api, "restriction", "ann"))
    assert planned(api) == ["Moving"]


@pytest.mark.parametrize("extra", ["Owns a canary", "Breeds a prize canary in Oslo"])
def test_whatever_was_carried_into_another_case_goes_with_its_person(api, erase_observed, extra):
    said = [{"role": "user", "content": "I keep a canary."}]
    add(api, name="Hers", subject="ann", messages=said, remember=["Has a canary"], forbid=[])
    add(api)
    saved = ["Has a canary", extra]
    run(api, [*GOOD, *saved], others={"Hers": saved})
    erase_observed("ann")
    assert "canary" not in database_text()
