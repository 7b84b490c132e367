"""Installs the project as its users would, far from the checkout."""

import re
import subprocess
import sys
from pathlib import Path

import httpx
import pytest

from tests.running import RunningServer

pytestmark = pytest.mark.package

CHECKOUT = Path(__file__).parents[2]


def install(directory, requirement):
    subprocess.run([sys.executable, "-m", "venv", directory], check=True)
    pinned = ["--constraint", CHECKOUT / "requirements" / "run.txt"]
    subprocess.run([directory / "bin/pip", "install", "--quiet", *pinned, requirement], check=True)
    return directory / "bin"


def wheel(directory):
    build = [
        sys.executable,
        "-m",
        "pip",
        "wheel",
        "--quiet",
        "--no-deps",
        "-w",
        directory,
        CHECKOUT,
    ]
    subprocess.run(build, check=True)
    return next(directory.glob("*.whl"))


def git_url(directory):
    return f"git+{CHECKOUT.as_uri()}"


@pytest.mark.parametrize("source", [wheel, git_url])
def test_the_installed_program_serves_styled_pages(source, tmp_path):
    programs = install(tmp_path / "venv", source(tmp_path))
    with RunningServer(tmp_path / "home", [programs / "memoryadmin"]) as server:
        assert "demo needs more packages" in server.run("serve", "--demo", "--port", "0").stderr
        with httpx.Client(base_url=server.start().url, follow_redirects=True) as browser:
            page = browser.get(server.sign_in_link).text
            assets = re.findall(r'"(/static/[^"]+)"', page)
            assert "Overview" in page
            assert {Path(asset).suffix for asset in assets} == {".css", ".js", ".svg"}
            assert {browser.get(asset).status_code for asset in assets} == {200}


def test_the_sdk_installs_alone_without_django(tmp_path):
    programs = install(tmp_path / "venv", f"{git_url(tmp_path)}#subdirectory=sdk")
    check = "import importlib.util, memoryadmin_sdk; print(importlib.util.find_spec('django'))"
    assert subprocess.check_output([programs / "python", "-c", check], cwd=tmp_path) == b"None\n"
