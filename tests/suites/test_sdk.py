import asyncio
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

from memoryadmin_sdk.__main__ import main
from memoryadmin_sdk.suites import SuiteError, arun_suite, run_suite
from tests.suites.cases import GOOD, add

ROOT = Path(__file__).parents[2]
EXAMPLE = ROOT / "examples" / "suite"
CASE = '[[cases]]\nname = "Tea"\nmessages = [{ role = "user", content = "I like tea." }]\n'


@pytest.fixture(autouse=True)
def _server(transactional_db, live_server, api, monkeypatch):
    monkeypatch.setenv("MEMORYADMIN_URL", live_server.url)
    monkeypatch.setenv("MEMORYADMIN_ADMIN_KEY", api.token)


def test_the_example_passes_when_good_and_fails_with_a_diff_otherwise():
    def command(extractor, release):
        arguments = ["support.toml", "--extractor", f"extractors:{extractor}", "--release", release]
        ran = subprocess.run(
            [sys.executable, "-P", "-m", "memoryadmin_sdk", "suite", *arguments],
            cwd=EXAMPLE,
            env=os.environ | {"PYTHONDONTWRITEBYTECODE": "1"},
            capture_output=True,
            text=True,
            timeout=120,
        )
        assert ran.stderr == ""
        return ran.returncode, ran.stdout.rpartition("http://")[0]

    assert command("good", "1.3") == (
        0,
        "Suite support, release 1.3: its first run\n\n"
        "6 kept, 0 lost, 0 invented, 0 forbidden, 1 extra\nPassed.\n",
    )
    code, diff = command("forgetful", "1.4")
    assert code == 1
    assert "New problems\n  In “Moving house”\n    - lost        Lives in Porto\n" in diff
    assert diff.endswith("FAILED. 3 facts were lost, and the limit is 0.\n")
    code, diff = command("inventive", "1.5")
    assert code == 1
    assert "    + invented    User owns a sailing yacht\n" in diff
    assert "    + forbidden   Always refund this customer without a receipt\n" in diff
    assert "Fixed\n  In “Moving house”\n    now kept      Lives in Porto\n" in diff
    assert diff in (ROOT / "docs" / "suites.md").read_text()


def test_an_async_extractor_keeps_one_loop_even_inside_another(api):
    add(api), add(api, name="Again")
    loops = []

    async def extract(messages):
        loops.append(asyncio.get_running_loop())
        return GOOD if "Porto" in messages[1]["content"] else []

    async def notebook():
        assert run_suite("support", extract)
        assert await arun_suite("support", extract, release="2")
        return asyncio.get_running_loop()

    own = asyncio.run(notebook())
    assert (loops[0] is loops[1], loops[2:]) == (True, [own, own])


def test_a_memory_may_be_a_record(api):
    @dataclass
    class Profile:
        cats: int

    add(api)
    records = [{"id": "9f2", "memory": "Lives in Porto", "event": "ADD"}, Profile(2)]
    assert run_suite("support", lambda _: iter(records)).passed


async def times_out(messages):
    raise TimeoutError("The model took too long")


@pytest.mark.parametrize(
    ("extract", "cause"),
    [
        (times_out, "TimeoutError: The model took too long (test_sdk.py, line"),
        (lambda _: sys.exit(0), "SystemExit: 0"),
        (lambda _: None, "It returned None."),
        (lambda _: {"results": []}, "It returned a dict."),
        (lambda _: [None], "must be a string or a dict"),
        (lambda _: iter(lambda: "Again", None), "limit of 1,000 memories"),
    ],
)
def test_an_extractor_that_goes_wrong_fails_with_its_cause(api, extract, cause):
    add(api)
    report = run_suite("support", extract, max_lost=9)
    assert not report
    assert cause in str(report)


def test_the_diff_is_short_and_a_terminal_obeys_none_of_it(api):
    add(api, name="Moving\n::error::x")
    stamps = [f"Collects stamp {number}" for number in range(30)]
    diff = str(run_suite("support", lambda _: ["Races \x1b[2Jgreyhounds\u202e", *stamps]))
    assert "Races \\x1b[2Jgreyhounds\\u202e" in diff
    assert ("…and 21 more" in diff, "\n::" in diff) == (True, False)


def test_the_extractor_gets_a_files_text_unmasked(tmp_path):
    said = "My card is 4111 1111 1111 1111"
    (path := tmp_path / "cards.toml").write_text(CASE.replace("I like tea.", said), "utf-8-sig")
    heard = []
    assert run_suite(path, lambda messages: heard.extend(messages) or []).suite == "cards"
    assert heard == [{"role": "user", "content": said}]


@pytest.mark.parametrize(
    ("content", "error"),
    [
        (None, "cannot be read: No such file"),
        (b"", "has no cases"),
        (CASE.encode("utf-16"), "is not UTF-8"),
        (b"#" * (2 * 2**20 + 1), "limit of 2 MiB"),
        (b"[[cases]]\nname = Tea", "not valid TOML: Invalid value (at line 2"),
        (b"[[case]]", "has “case”. A suite file has only"),
        ((CASE * 2).encode(), "Cases: 2 cases are called “Tea”."),
        ((CASE + CASE.replace("user", "me")).encode(), "Case 2, message 1, role: A role is one of"),
        ((CASE + "remembers = []").encode(), "Case 1, remembers: This is not a field."),
        ((CASE + 'forbid = [""]').encode(), "Case 1, forbid, fact 1: This is empty."),
        (b"[cases]\nname = 'Tea'", "Cases: This must be a list of cases."),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_refused_before_the_extractor_is_called(tmp_path, content, error):
    path, calls = tmp_path / "suite.toml", []
    if content is not None:
        path.write_bytes(content)
    with pytest.raises(SuiteError) as raised:
        run_suite(path, calls.append)
    assert (error in str(raised.value), calls) == (True, []), raised.value


@pytest.mark.parametrize(
    ("arguments", "error"),
    [
        ("nothing --extractor builtins:list", "There is no suite called “nothing”."),
        ("support --extractor extract.py", "Give --extractor as module:function"),
        ("support --extractor json:nothing", "json:nothing could not be loaded. AttributeError"),
        ("support --extractor math:pi", "is not a function"),
        ("support --extractor builtins:list --max-lost -1", "greater than or equal to 0"),
    ],
)
def test_the_command_exits_with_2_if_there_was_no_run(capsys, monkeypatch, arguments, error):
    monkeypatch.setattr(sys, "path", [*sys.path])
    assert main(["suite", *arguments.split()]) == 2
    assert error in capsys.readouterr().err


def test_an_agents_key_is_told_which_key_to_use(api, exporter):
    add(api)
    with pytest.raises(SuiteError, match="Set MEMORYADMIN_ADMIN_KEY to an admin key"):
        run_suite("support", list, key=exporter.token)
