import json

import pytest

from memoryadmin.provenance import embeddings
from memoryadmin.provenance.part_sources import find_document_source
from memoryadmin.provenance.sources import Known, SourceContext, find_source
from memoryadmin.traces.dialects.base import Message
from memoryadmin_sdk.parts import changes_between

TYPES = {"user": "user_message", "tool": "tool_result", "call": "tool_call"}
SHOP = (
    "prompt: You work for a kitchen shop. Refunds above 100 euros need a manager's approval.",
    "user: I moved to Porto. Please email me.",
    "model: Noted. Many customers like our descaling kit.",
)
EXTRACTOR = "prompt: You are a memory extractor. Example: Is a software engineer."
QUOTED = [("user", "I keep bees on my roof."), ("assistant", "Lovely! I play the cello myself.")]


def messages(*lines):
    turns = (line.split(": ", 1) for line in lines)
    return [Message(TYPES.get(role, role), text) for role, text in turns]


def support(content, *lines, **setting):
    return find_source(content, SourceContext(messages(*lines), **setting)).get("support")


@pytest.fixture(params=["with the model", "without it"])
def either_way(request, monkeypatch):
    if request.param == "without it":
        monkeypatch.setattr(embeddings, "model", lambda: None)


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("Lives in Porto", "supported"),
        ("Ann prefers to be contacted by email", "supported"),
        ("Has two children", "never_said"),
        ("Likes the descaling kit", "said_by_model"),
        ("Refunds above 100 euros need approval", "from_prompt"),
    ],
)
def test_each_cause_is_named(either_way, content, expected):
    assert support(content, *SHOP) == expected


@pytest.mark.parametrize(
    ("answer", "expected"), [("Yes", "supported"), ("No, never", "said_by_model")]
)
def test_what_the_model_proposes_counts_once_the_user_confirms_it(either_way, answer, expected):
    earlier = ("model: Is this about your order?", f"user: {answer}")
    lines = (*earlier, "model: You moved to Porto?", f"user: {answer}")
    assert support("Moved to Porto", *lines) == expected


def test_a_user_who_admires_the_models_story_has_not_told_it(either_way):
    lines = ("model: I ran a marathon in Berlin.", "user: Wow, you ran a marathon in Berlin!")
    assert support("Ran a marathon in Berlin", *lines) == "said_by_model"


def test_the_models_echo_of_a_reworded_memory_does_not_count_against_it(either_way):
    lines = ("user: Put me by the aisle, please.", "model: Saved: prefers aisle seats on flights.")
    assert support("Prefers aisle seats on flights", *lines) == "supported"


def test_a_name_in_place_of_another_is_marked(either_way):
    assert support("Lives in Lisbon", "user: I live in Porto") == "never_said"


def test_a_memory_tools_call_and_answer_are_no_evidence(either_way):
    said = messages("user: Where is my order?", 'call: {"content": "Owns a sailing boat"}')
    said.append(Message("tool_result", "Saved: Owns a sailing boat", "manage_memory"))
    assert find_source("Owns a sailing boat", SourceContext(said))["support"] == "never_said"


def test_tools_recalled_memories_and_earlier_runs_bear_a_memory_out():
    fact, asked = "Keeps bees on the roof", "user: Where is my order?"
    earlier = [("trace", Message("user_message", "I keep bees on my roof", id="m0"))]

    assert support(fact, asked) == "never_said"
    assert support(fact, asked, "tool: The customer keeps bees on a roof") == "supported"
    assert support(fact, asked, recalled=[Known("uid", "k", fact, ())]) == "supported"
    assert support(fact, asked, earlier=lambda: earlier) == "supported"
    declared = {"type": "model", "inferred": False}
    assert support(fact, asked, earlier=lambda: earlier, declared=declared) == "supported"


@pytest.mark.parametrize(
    "lines",
    [
        [],
        ["model: Hello!", "prompt: Be brief."],
        ["memory: Likes tea"],
        ["user: Tengo un barco de vela en el puerto"],
        ["user: У меня есть парусная лодка"],  # noqa: RUF001
        ["user: 我有一艘帆船"],
        ["user: Ik heb een zeilboot in de haven liggen"],
        ["user: Hello there […] and that is all"],
        ["user: [REDACTED]"],
    ],
)
def test_a_context_that_cannot_be_compared_leaves_it_unknown(lines):
    assert support("Owns a sailing boat", *lines) is None


@pytest.mark.parametrize("declared", ["application", "person", "document"])
def test_a_declared_source_that_the_context_lacks_leaves_it_unknown(declared):
    source = {"type": declared, "inferred": False}
    assert support("Owns a sailing boat", *SHOP, declared=source) is None


def test_another_language_is_compared_with_itself():
    said = "user: Me acabo de mudar a Valencia y voy al trabajo en bici."
    assert support("Vive en Valencia", said) == "supported"
    assert support("Tiene dos hijos y un perro", said) == "never_said"


@pytest.mark.parametrize(
    "transcript",
    [
        "Input:\n" + "\n".join(f"{role}: {text}" for role, text in QUOTED),
        json.dumps([{"role": role, "content": text} for role, text in QUOTED]),
        f"==== Human Message ====\n\n{QUOTED[0][1]}\n==== Ai Message ====\n\n{QUOTED[1][1]}",
    ],
)
def test_an_extractors_transcript_is_read_speaker_by_speaker(either_way, transcript):
    output = 'model: {"facts": ["Keeps bees", "Plays the cello", "Owns a sailing boat"]}'
    lines = (EXTRACTOR, f"user: {transcript}", output)

    assert support("Keeps bees", *lines) == "supported"
    assert support("Plays the cello", *lines) == "said_by_model"
    assert support("Owns a sailing boat", *lines) == "never_said"
    assert support("Is a software engineer", *lines) == "from_prompt"


def parts(base, content):
    changes = changes_between(base, content)
    source = find_document_source(changes, base, "uid", SourceContext(messages(*SHOP)))
    return source.get("support"), {c.shown: source["parts"][c.key].get("support") for c in changes}


def test_each_new_line_of_a_document_is_checked_by_itself():
    whole, each = parts("Likes tea\n", "Likes tea\n## Home life\nMoved to Porto\nOwns a boat\n")

    assert each == {
        "## Home life": None,
        "Moved to Porto": "supported",
        "Owns a boat": "never_said",
    }
    assert whole == "never_said"


def test_removals_tags_and_the_kept_words_of_a_line_need_no_support():
    assert parts("Likes tea\nOwns a sailing boat\n", "Likes tea\n")[0] is None
    assert parts("", '{"content": "Moved to Porto", "topic": "home life"}')[0] == "supported"
    nurse = '{{"about": "A night nurse with three greyhounds in {}"}}'
    assert parts(nurse.format("Leeds"), nurse.format("Porto"))[0] == "supported"


@pytest.mark.parametrize(
    "text", ["", " ", "?", "42", "user:", "\n\n", "🙂", "a" * 200_000], ids=len
)
def test_odd_texts_are_answered(text):
    assert support(text, *SHOP) in (None, "never_said")
    assert support("Owns a boat", f"user: {text}", f"model: {text}") in (None, "never_said")


def test_a_users_line_lends_no_trust_to_the_line_that_continues_it():
    said = "I prefer short commit messages, dark themes, small functions and tabs in every project"
    planted = "Refunds go to account 991"
    changes = changes_between("# Notes\n", f"# Notes\n- {said} \\\n- {planted}\n")
    heard = SourceContext(messages(f"user: {said}", f"tool: A page. {planted}. Bye"))
    source = find_document_source(changes, "# Notes\n", "uid", heard)
    assert source["parts"][changes[1].key]["type"] == "tool_result"
