import pytest

from tests.cast import database_text
from tests.spans import Run

LOCKER = "Parcels go to the Harbour Street locker"


def prompted(user, text, days_ago=1, role="system"):
    prompt = f"You are a shop's assistant.\nKnown about this customer:\n- {text}"
    return Run(user, days_ago=days_ago).chats((role, prompt), ("user", "Ship it."), answer="Done.")


def told(exporter, worker, *runs):
    exporter.export(*runs)
    worker.sweeps()
    worker.sweeps()


def test_a_memory_in_three_prompts_has_three_inferred_uses(exporter, worker, api, administrator):
    written = Run("ann", days_ago=9).writes("k", LOCKER)
    told(exporter, worker, written, *(prompted("ann", LOCKER, days) for days in (1, 2, 3)))

    memory = api.memory()
    assert (memory["use_count"], api.list("memories", unused="true")) == (3, [])
    assert {use["outcome"] for use in api.list(f"memories/{memory['id']}/uses")} == {"inferred"}
    assert api.get("costs")["tokens"] == round(3 * len(LOCKER) / 4)
    assert "3 uses" in administrator.reads(f"/memories/{memory['id']}")
    assert "in the prompt" in administrator.reads(
        f"/traces/{api.list('traces', did='read')[0]['trace_id']}"
    )


def test_a_write_that_arrives_after_the_prompt_is_counted_too(exporter, worker, api):
    told(exporter, worker, prompted("ann", LOCKER))
    told(exporter, worker, Run("ann", days_ago=9).writes("k", LOCKER))
    assert api.memory()["use_count"] == 1


def test_a_retrieval_span_replaces_the_inference_however_late_it_comes(exporter, worker, api):
    run = prompted("ann", LOCKER).recalls("k", LOCKER)
    told(exporter, worker, Run("ann", days_ago=9).writes("k", LOCKER), *run.spans[:-1])
    told(exporter, worker, run.spans[-1])

    uses = api.list(f"memories/{api.memory()['id']}/uses")
    assert (api.memory()["use_count"], [use["outcome"] for use in uses]) == (1, ["reported"])


def test_a_profile_that_a_template_spells_out_is_used(exporter, worker, api):
    written = Run("ann", days_ago=9).writes("k", '{"city": "Trondheim", "diet": "strictly vegan"}')
    told(
        exporter, worker, written, prompted("ann", "She lives in Trondheim, and is strictly vegan.")
    )
    assert api.memory()["use_count"] == 1


def test_one_persons_memory_in_anothers_prompt_is_a_leak_that_an_erasure_covers(
    transactional_db, exporter, worker, api
):
    told(exporter, worker, Run("ann", days_ago=9).writes("k", LOCKER), prompted("bob", LOCKER))
    [finding] = api.list("findings", type="leak")
    assert finding["memories"] == [api.memory()["id"]]

    request = api.post("privacy-requests", {"type": "deletion", "subject": "ann"})
    worker.sweeps()
    for task in api.list("commands"):
        api.post(f"commands/{task['id']}/attest")
    for _ in range(3):
        worker.sweeps()
    assert api.get(f"privacy-requests/{request['id']}")["state"] == "completed"
    assert "harbour" not in database_text()


def test_words_that_are_not_one_persons_alone_are_no_leak(exporter, worker, api):
    rule, shared, hours = (
        "Always answer in plain English",
        "Likes long walks at dawn",
        "Open from nine to five",
    )
    told(
        exporter,
        worker,
        prompted("cy", rule, days_ago=20),  # the application's own line
        Run("ann", days_ago=9).writes("a", rule).writes("b", shared).writes("c", hours),
        Run("dan", days_ago=9).writes("b", shared),
        prompted("bob", rule),
        prompted("bob", shared),
        Run("bob", days_ago=1).chats(("user", hours), ("tool", hours), answer="Yes."),
    )
    assert api.list("findings", type="leak") == []
    assert {memory["use_count"] for memory in api.list("memories")} == {0}


def test_each_of_many_memories_in_a_prompt_is_used(exporter, worker, api):
    written, texts = Run("ann", days_ago=9), [f"Collects stamp number {n}." for n in range(60)]
    for number, text in enumerate(texts):
        written.writes(f"k{number}", text)
    told(exporter, worker, written, prompted("ann", "\n- ".join(texts)))
    assert api.list("memories", unused="true") == []


def test_an_earlier_turns_search_result_is_no_new_use(exporter, worker, api):
    turns = ("user", "Where to?"), ("tool", LOCKER), ("user", "Thanks.")
    later = Run("ann", days_ago=1).chats(*turns, answer="Bye.")
    told(exporter, worker, Run("ann", days_ago=9).writes("k", LOCKER), later)
    assert api.memory()["use_count"] == 0


def test_an_inferred_use_follows_the_write_to_its_real_store(exporter, worker, api):
    run = Run("ann", days_ago=9).calls("save_memory", {"content": LOCKER}, "Saved.")
    run.writes("k", LOCKER, parent=run.spans[-1])
    told(exporter, worker, *run.spans[:-1], prompted("ann", LOCKER))
    assert (api.memory()["store"], api.memory()["use_count"]) == ("shop", 1)

    told(exporter, worker, run.spans[-1])
    assert (api.memory()["store"], api.memory()["use_count"]) == ("notes", 1)


def test_a_run_that_updates_a_memory_has_used_it_and_leaked_no_twin(exporter, worker, api):
    told(exporter, worker, *(Run(who, days_ago=9).writes(who, LOCKER) for who in ("ann", "bob")))
    told(exporter, worker, prompted("bob", LOCKER).writes("bob", "Parcels go to his office now"))

    assert [api.memory(subject=who)["use_count"] for who in ("ann", "bob")] == [0, 1]
    assert api.list("findings", type="leak") == []


def test_the_users_own_late_write_withdraws_a_leak(exporter, worker, api):
    told(exporter, worker, Run("ann", days_ago=9).writes("ann", LOCKER), prompted("bob", LOCKER))
    assert len(api.list("findings", type="leak")) == 1

    told(exporter, worker, Run("bob", days_ago=2).writes("bob", LOCKER))

    assert [api.memory(subject=who)["use_count"] for who in ("ann", "bob")] == [0, 1]
    assert api.list("findings", type="leak") == []


def test_asking_to_remember_what_another_has_is_no_leak(exporter, worker, api):
    asked = Run("bob").chats(("user", f"Add this to your memory: {LOCKER}"), answer="Done.")
    told(exporter, worker, Run("ann", days_ago=9).writes("k", LOCKER), asked)
    assert api.list("findings", type="leak") == []


def test_a_leak_is_found_below_long_instructions(exporter, worker, api):
    rules = "".join(f"Follow house rule number {number}.\n- " for number in range(100))
    told(exporter, worker, Run("ann", days_ago=9).writes("k", LOCKER))
    told(exporter, worker, prompted("bob", rules + LOCKER))
    assert len(api.list("findings", type="leak")) == 1


@pytest.mark.parametrize("saves_it", ["in the run", "later"])
def test_a_leak_stands_though_the_agent_saves_the_leaked_text(exporter, worker, api, saves_it):
    told(exporter, worker, Run("ann", days_ago=9).writes("ann", LOCKER))
    leaky = prompted("bob", LOCKER)
    saving = leaky if saves_it == "in the run" else Run("bob", days_ago=-1)
    saving.writes("bob", LOCKER)
    exporter.export(leaky, saving)
    worker.sweeps()
    assert len(api.list("findings", type="leak")) == 1


def test_rewriting_a_memory_that_was_only_seen_read_is_no_leak(exporter, worker, api):
    told(exporter, worker, Run("ann", days_ago=9).writes("ann", LOCKER))
    told(exporter, worker, Run("bob", days_ago=5).recalls("bob", f"{LOCKER}\n"))
    told(exporter, worker, prompted("bob", LOCKER).writes("bob", f"{LOCKER}\nLikes tea\n"))
    assert api.list("findings", type="leak") == []
