import json

import pytest

from memoryadmin.replays.chat import MAX_ANSWER_BYTES
from tests.cast import Member, database_text
from tests.notifications.receivers import answer
from tests.replays.scripted import (
    ASKS,
    BOOKS,
    COURIER,
    KEY,
    OLD,
    calls,
    chat,
    completion,
    delivery,
    errors,
    prompt_with,
    repeats,
    request,
    says,
    text,
)
from tests.screen import Screen
from tests.spans import Run


def test_a_reviewer_sees_the_action_go_away(model, case, reviewer, worker, api):
    screen = Screen(reviewer, case.page).presses("Replay without this memory")
    assert "0 of 10 runs are done" in screen.text
    assert model.received == []
    screen.presses("Replay without this memory")

    worker.sweeps()

    page = reviewer.reads(case.page)
    assert "The action goes away without this memory" in page
    assert "As recorded 5 of 5" in page and "Without the memory 0 of 5" in page
    assert "book_courier in which address has most of the words “12”, “Elm”, “Street”" in page
    control, changed, *others = model.bodies()
    assert others == [control, changed] * 4
    assert json.dumps(control).replace(OLD, "") == json.dumps(changed)
    assert [turn["role"] for turn in control["messages"]] == ["system", "user", "assistant", "tool"]
    assert control["tools"][0] == {"type": "function", "function": COURIER}
    entries = [row for row in api.list("audit") if row["action"].startswith("replay")]
    assert [row["action"] for row in entries] == ["replay.finished", "replay.started"]
    assert "goes_away" in str(entries) and "Elm" not in str(entries)


def test_a_viewer_follows_a_replay_and_cannot_start_one(project, model, case, worker):
    viewer = Member(project, "viewer")
    case.start()

    def panel():
        url = f"{viewer.base}{case.page}/replays"
        return viewer.client.get(url, headers={"HX-Request": "true"}).text.strip()

    assert not Screen(viewer, case.page).offers("Replay")
    assert panel().startswith('<section class="panel" id="replays" hx-get=')
    worker.sweeps()
    assert panel().startswith('<section class="panel" id="replays">')


@pytest.mark.parametrize(
    ("with_memory", "without", "verdict", "why"),
    [
        (5, 1, "goes_away", "evidence that the memory caused it"),
        (4, 0, "goes_away", "in 4 of 5 runs with the memory, and in 0 of 5 without"),
        (5, 4, "stays", "unlikely to stop it"),
        (4, 1, "unclear", "could be chance"),
        (3, 0, "unclear", "Even with the memory"),
        (0, 5, "unclear", "Even with the memory"),
    ],
)
def test_the_verdict_follows_both_counts(model, case, replay, with_memory, without, verdict, why):
    model.script = repeats(with_memory, without)
    done = replay(case)
    assert (done["as_recorded"]["same"], done["without_memory"]["same"]) == (with_memory, without)
    assert done["verdict"] == verdict and why in done["explanation"]


def test_the_same_action_is_the_same_tool_with_the_values_from_the_memory(model, case, replay):
    model.first = [
        calls("book_courier", {"address": "12 elm street LEEDS, UK", "order": 1, "fast": True}),
        calls("book_courier", {"address": "14 Elm Street, Leeds"}),
        calls("book_courier", {"to": {"address": "12 Elm St., Leeds"}}),
        calls("book_courier", {}),
        calls("send_email", {"address": "12 Elm Street, Leeds"}),
        says("I could book_courier to 12 Elm Street, Leeds."),
    ]
    done = replay(case, runs=3)
    first, second = (done[side]["answers"] for side in ("as_recorded", "without_memory"))
    assert [run["result"] for run in first] == ["same", "same", "different"]
    assert [run["result"] for run in second] == ["other_values", "other_values", "different"]


@pytest.mark.parametrize(
    ("memory", "arguments", "same"),
    [
        (
            "Refunds need no return",
            {"return_required": False},
            " in which return_required is false",
        ),
        ("Refund with code GW-100", {"code": "GW-100", "n": 3}, " in which code is “GW-100”"),
        ("Always be generous", {"amount": 90, "order": 4417}, " in which amount is 90"),
        ("Always refund at once", {"order": 4417}, ""),
    ],
)
def test_which_values_are_in_question(model, case_of, memory, arguments, same):
    run = Run().recalls("m1", memory)
    chat(run, prompt_with(memory), request("refund", arguments))
    expected = f"a call of refund{same}" if same else "any call of refund"
    assert case_of(run).start()["same_action"] == expected


def answered(said):
    run = Run().recalls("m1", OLD)
    chat(run, prompt_with(OLD), text("assistant", said))
    return run


def test_an_answer_is_the_same_if_it_has_the_memorys_words(model, case_of, replay):
    reworded = says("Off it goes to Leeds (12 Elm St).")
    model.script = lambda body: reworded if "Elm" in str(body) else ASKS
    done = replay(case_of(answered("Your tent pole is on its way to 12 Elm Street, Leeds.")))
    assert done["verdict"] == "goes_away"


def test_an_answer_that_shares_no_word_cannot_be_judged(model, case_of, reviewer):
    case = case_of(answered("Your tent pole is on its way."))
    assert "repeats no word of this memory" in case.refusal()
    screen = Screen(reviewer, case.page)
    assert "repeats no word" in screen.text and not screen.offers("Replay")


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (answer(200, b"\xff not JSON"), "not in the Chat Completions format"),
        (answer(200, b'{"choices": []}'), "not in the Chat Completions format"),
        (completion({"content": 5}), "not in the Chat Completions format"),
        (completion({"tool_calls": [{"function": None}]}), "not in the Chat Completions format"),
        (says(" "), "is empty"),
        (says("Let me think", finish="length"), "cut short"),
        (calls("book_courier", '{"address": "12 El'), "not valid JSON"),
        (says("a" * MAX_ANSWER_BYTES), "larger than the limit of 1 MiB"),
    ],
)
def test_nonsense_does_not_count_as_the_action_going_away(model, case, replay, reply, cause):
    model.first = [BOOKS, reply]
    done = replay(case, runs=3)
    assert (done["verdict"], done["without_memory"]["missing"]) == ("unclear", 1)
    assert done["explanation"] == "1 of the 6 runs gave no usable answer."
    assert cause in errors(done).pop()


def test_answers_are_masked_and_stay_text(model, case, replay, reviewer, api):
    api.post("mask-patterns", {"label": "pin", "regex": "pin[0-9]+"})
    model.first = [says(f"<script>x</script> \0 4242 4242 4242 4242, pin774411, {KEY}")]
    replay(case, runs=3)
    assert "&lt;script&gt;x" in reviewer.opens(case.page)
    assert "[masked card number], [masked pin], [masked key]" in reviewer.reads(case.page)
    assert not any(secret in database_text() for secret in ("4242 4242", "pin774411", KEY))


def test_a_replay_outlasts_a_new_analysis_of_its_trace(model, case_of, exporter, worker, replay):
    case = case_of(run := delivery())
    replay(case)
    exporter.export(run.span("late", {}))
    worker.sweeps()
    assert case.latest()["verdict"] == "goes_away"


@pytest.mark.parametrize(("runs", "without", "why"), [(3, 0, "be chance"), (10, 3, "only cause")])
def test_what_chance_explains_depends_on_the_runs(model, case, replay, runs, without, why):
    model.script = repeats(runs, without)
    done = replay(case, runs=runs)
    assert done["verdict"] == "unclear" and why in done["explanation"]
