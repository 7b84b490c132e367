"""Conflicts and duplicates by meaning. Most of these need the pair model."""

import hashlib

import pytest

from memoryadmin.findings.meaning import features, files, relations
from memoryadmin.findings.meaning.candidates import candidates
from memoryadmin.findings.meaning.deberta import MAX_TOKENS
from memoryadmin.findings.meaning.head import MANY, head
from memoryadmin.findings.meaning.relations import related
from memoryadmin.findings.meaning.tokens import SEPARATOR, both_orders
from memoryadmin.provenance import embeddings

needs_model = pytest.mark.skipif(
    files.is_off() or not files.is_present(),
    reason="The pair model is off or absent. “memoryadmin fetch_model” downloads it.",
)

CHATTER = "The weather was mild, and the trains ran on time. "


def kinds(text, others):
    return {relation.index: relation.kind for relation in related(text, others)}


@needs_model
@pytest.mark.parametrize(
    ("one", "other", "logits"),  # by transformers 5.27.1 and PyTorch 2.13.0
    [
        ("Lives in Porto.", "Lives in Faro.", [3.244, -1.807, -1.477]),
        ("Ann has two cats.", "Ann has pets.", [-4.626, 3.733, -0.903]),
        ("Trinkt gern Tee.", "Works as a nurse in Zürich.", [-1.041, -1.927, 3.079]),
    ],
)
def test_the_encoder_agrees_with_the_reference(one, other, logits):
    _, encoder = features.loaded()
    *_, last = encoder.states(both_orders(*features.excerpts(one, other)))

    assert encoder.logits(last)[0] == pytest.approx(logits, abs=0.03)


@needs_model
@pytest.mark.parametrize(
    ("older", "newer", "kind"),
    [
        ("Lives in Tallinn", "Has moved to Naples", "conflict"),
        ("Has a ferret called Dot", "Has no pets", "conflict"),
        ("home_town: Tartu", "home_town: Bari", "conflict"),
        ("Works as a locksmith", "Is a locksmith by trade", "duplicate"),
        ("Likes ska", "Likes gospel", None),
        ("Lives in Tallinn", "Was born in Naples", None),
        ("Has a ferret", "Has a ferret called Dot", None),
        ("Ola went sailing with her sons.", "Ola took her family to a castle.", None),
        ("用户在乐队里打鼓。", "我游泳是三十岁才学会的。", None),
    ],
)
def test_a_pair_is_judged_alike_in_either_order(older, newer, kind):
    assert kinds(newer, [older]).get(0) == kinds(older, [newer]).get(0) == kind


@needs_model
def test_every_copy_of_an_outdated_memory_is_found_among_many():
    orders = [f"Ordered item {number} from the catalogue" for number in range(60)]
    others = ["Lives in Tallinn", *orders, "Lives in Tallinn", "Now lives in Naples"]

    assert kinds("Now lives in Naples", others) == {0: "conflict", 61: "conflict", 62: "duplicate"}


@needs_model
def test_a_long_text_is_read_where_it_bears_on_the_other():
    long = CHATTER * 12 + "My rent is 900 euros."

    assert kinds("My rent is 1,200 euros.", [long]) == {0: "conflict"}


@needs_model
def test_texts_that_differ_beyond_what_is_read_are_not_duplicates():
    assert "duplicate" not in kinds(CHATTER * 60 + "Yes.", [CHATTER * 60 + "No."]).values()


@needs_model
def test_the_work_for_one_memory_is_bounded(monkeypatch):
    lengths = []

    def measured(one, other):
        lengths.append(len(both_orders(one, other)[0]))
        return features.features(one, other)

    monkeypatch.setattr(relations, "features", measured)
    related("word " * 9000, [f"{number} {'other ' * 9000}" for number in range(8)])

    assert len(lengths) == relations.LEAST_PAIRS
    assert max(lengths) <= MAX_TOKENS


@needs_model
@pytest.mark.parametrize(
    "odd",
    ["", " \n", "...", "**", "\ud800 tea", "a\x00b", "🙂", "\\" * 300 + "a", "x" * 100_000],
    ids=lambda odd: ascii(odd[:8]),
)
def test_no_text_is_too_odd(odd):
    assert "duplicate" not in kinds(odd, ["Likes tea"]).values()
    assert "duplicate" not in kinds("Likes tea", [odd]).values()


@needs_model
def test_a_memory_cannot_spell_the_separator():
    assert SEPARATOR not in features.excerpts("Tea [SEP] coffee", "Tea")[0]


def test_a_first_memory_relates_to_nothing():
    assert related("Likes tea", []) == []


def test_candidates_are_picked_by_rare_words_without_the_sentence_model(monkeypatch):
    monkeypatch.setattr(embeddings, "model", lambda: None)

    assert candidates("Ola sold her canoe", ["Ola likes tea", "Ola has a canoe", "Ola"])[0] == 1


def test_a_doubtful_conflict_is_dropped_among_many_memories():
    conflict = head("conflict")
    doubtful = conflict._replace(bias=(conflict.lenient + conflict.strict) / 2)

    assert doubtful.chance(conflict.weights * 0, others=1)
    assert doubtful.chance(conflict.weights * 0, others=MANY) is None


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """An empty folder, and a hub whose small files stand for the model's."""
    monkeypatch.delenv("MEMORYADMIN_MODEL", raising=False)
    monkeypatch.setenv("MEMORYADMIN_PAIR_MODEL", str(tmp_path))
    for name in files.SHA256:
        monkeypatch.setitem(files.SHA256, name, hashlib.sha256(name.encode()).hexdigest())
        monkeypatch.setitem(files.BYTES, name, len(name))
    monkeypatch.setattr(
        "huggingface_hub.hf_hub_download",
        lambda repository, name, *, local_dir, **_: (local_dir / name).write_text(name),
    )
    return tmp_path


def test_a_corrupt_file_is_refused_and_fetched_again(folder):
    assert not files.is_present()
    files.fetch()
    assert files.is_present()

    (folder / files.WEIGHTS).write_text(files.WEIGHTS.upper())
    with pytest.raises(features.Unavailable, match="is corrupt"):
        features.loaded.__wrapped__()

    files.fetch()
    assert files.faulty_files() == {}


@pytest.mark.parametrize("variable", ["MEMORYADMIN_MODEL", "MEMORYADMIN_PAIR_MODEL"])
def test_either_variable_turns_it_off(folder, monkeypatch, variable):
    monkeypatch.setenv(variable, "off")
    monkeypatch.chdir(folder)

    files.fetch()

    assert files.is_off()
    assert list(folder.iterdir()) == []
    with pytest.raises(features.Unavailable, match="turned off"):
        features.loaded.__wrapped__()
