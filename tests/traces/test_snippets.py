"""The page “Connect an agent” has programs that run as they are pasted."""

import html
import os
import re
import subprocess
import sys

import pytest

from memoryadmin.traces import snippets
from memoryadmin.traces.dialects import DIALECTS, GenAI, OpenInference


def test_no_python_snippet_uses_a_name_that_it_does_not_define(tmp_path):
    for number, dialect in enumerate(d for d in DIALECTS if not d.npm_packages):
        (tmp_path / f"snippet_{number}.py").write_text(snippets.tracing(dialect).code)
    command = [sys.executable, "-m", "ruff", "check", "--isolated", "--select=F", tmp_path]
    checked = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path)
    assert checked.returncode == 0, checked.stdout + checked.stderr


@pytest.mark.slow
@pytest.mark.parametrize(
    ("library", "block"), [(GenAI.name, 2), (OpenInference.name, 2), (GenAI.name, 4)]
)
def test_a_pasted_snippet_gives_a_memory(
    transactional_db, live_server, exporter, api, reviewer, tmp_path, library, block
):
    page = reviewer.opens("/connect", **{"with": library})
    blocks = [html.unescape(text) for text in re.findall("<pre>(.*?)</pre>", page, re.S)]
    variables = blocks[0].replace("YOUR_KEY", exporter.token)
    variables = variables.replace("http://testserver", live_server.url)
    (tmp_path / "pasted.py").write_text(blocks[block])

    script = f"{variables}\n{sys.executable} pasted.py"
    home = {"HOME": str(tmp_path)}
    subprocess.run(["bash", "-c", script], cwd=tmp_path, env=os.environ | home, check=True)

    assert blocks[block - 1].startswith("pip install ")
    assert [(m["subject"], m["content"]) for m in api.list("memories")] == [
        ("ann", "Likes green tea")
    ]
