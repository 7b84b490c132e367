from itertools import permutations

import pytest

from memoryadmin.outcomes.correction_phrases import is_correction
from tests.outcomes.scenes import outcomes, turn
from tests.spans import Run

MOVED = "No, I moved. That's my old address."

CORRECTIONS = """
No, I moved
no i moved last month
Nope, we've moved to Faro.
No! I moved two years ago
That\N{RIGHT SINGLE QUOTATION MARK}s my old address!
Thanks. But that's my old phone number, use the new one
I already told you I'm vegetarian
I've told you three times
Actually, that's not my name
That's not what I asked for
Wait, that's wrong.
You sent it to my old address
I don't live there anymore
No, I don't work at Acme anymore
I never said I was allergic
My name isn't Anna, it's Ann
Nein, ich bin letztes Jahr umgezogen
Das ist meine alte Adresse
Das habe ich dir doch schon gesagt
No, me mudé a Sevilla
¡Ya te lo dije!
Non, j'ai déménagé
C'est mon ancienne adresse
Esse é o meu endereço antigo
Não moro mais lá
"""
OTHERS = """
No
No, thanks
I moved to Faro last month, please update my address
No, I moved the meeting to Friday
No, I moved on to the next step
Is that my old address?
That's wrong? Why?
If that's wrong, tell me
Tell the courier that's my old address
This is my old address: 12 Elm Street
That's my old address: 12 Elm Street
That's not right for a child's bike, I think
That's not my problem
That's not true of all cats
I told you it would work!
I never said goodbye to her
My name isn't showing on the invoice
You sent the wrong size
I don't live in a big city
No me mudé nunca
Das stimmt nicht immer
"""


@pytest.mark.parametrize(("messages", "expected"), [(CORRECTIONS, True), (OTHERS, False)])
def test_corrections_are_told_from_other_messages(messages, expected):
    lines = messages.strip().splitlines()
    assert [line for line in lines if is_correction(line) != expected] == []


def corrected(api):
    return outcomes(api, "trace_id", "said_in")


def pair(earlier, later):
    return [(earlier.trace_id.hex(), later.trace_id.hex())]


def test_a_correction_is_an_inferred_bad_outcome_of_the_run_before(analysed, api, reviewer):
    first, second = turn(thread="t", hours_ago=72), turn(MOVED, thread="t")
    analysed(first, second)
    assert outcomes(api, "trace_id", "good", "inferred", "comment") == [
        (first.trace_id.hex(), False, True, MOVED)
    ]
    shown = reviewer.reads(f"/traces/{first.trace_id.hex()}")
    assert f"Inferred from the user's message in the next turn: {MOVED}" in shown
    assert "seems to correct the run before it" in reviewer.reads(
        f"/traces/{second.trace_id.hex()}"
    )


@pytest.mark.parametrize("thread", [True, False], ids=["by thread", "by person"])
def test_the_order_of_arrival_does_not_matter(analysed, api, thread):
    expected = []
    for number, order in enumerate(permutations(range(3))):
        who = {"user": None, "thread": f"t{number}"} if thread else {"user": f"u{number}"}
        runs = [turn(hours_ago=3, **who), turn(hours_ago=2, **who), turn(MOVED, **who)]
        for place in order:
            analysed(runs[place])
        expected += pair(*runs[1:])
    assert corrected(api) == sorted(expected)


def test_a_root_that_comes_late_shows_whose_correction_it_is(analysed, api):
    first, second = turn(hours_ago=2), turn(MOVED)
    analysed(first, *second.children)
    assert corrected(api) == []
    analysed(second.root)
    assert corrected(api) == pair(first, second)


def test_the_thread_comes_before_the_persons_other_runs(analysed, api):
    first, second = turn(thread="a", hours_ago=3), turn(MOVED, thread="a")
    analysed(first, turn(thread="b", hours_ago=2), second)
    assert corrected(api) == pair(first, second)


def test_it_is_not_laid_on_a_strangers_run_an_old_one_or_another_services(analysed, api):
    analysed(turn(hours_ago=2), service="billing")
    analysed(turn(user="bob", thread="t", hours_ago=2), turn(hours_ago=26), turn(MOVED, thread="t"))
    assert corrected(api) == []


def test_extraction_between_two_turns_is_passed_over(analysed, api):
    first, second = turn(thread="t", hours_ago=3), turn(MOVED, thread="t")
    work = Run(None, thread="t", days_ago=2 / 24)
    work.chats(("system", "You are a memory subroutine for an AI."), ("user", MOVED))
    analysed(first, second)
    analysed(work)
    assert corrected(api) == pair(first, second)


def test_only_the_new_words_of_the_user_count(analysed, api):
    history = Run("bob").chats(("user", MOVED), ("assistant", "Sorry."), ("user", "Thanks"))
    resumed = Run("cy").chats(("user", MOVED), ("assistant", "Updating"), ("tool", "Done"))
    pasted = turn("Answer this.\nFrom: a@b.example\n\nThat's wrong.", user="dee")
    earlier = [turn(user=name, hours_ago=2) for name in ("bob", "cy", "dee")]
    analysed(*earlier, history, resumed, pasted)
    assert corrected(api) == []
