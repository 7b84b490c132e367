"""pytest loads this by itself wherever the SDK is installed."""

from collections.abc import Callable
from typing import Any

import pytest

from memoryadmin_sdk.checks import CheckResult, Talk, run_checks


@pytest.fixture
def check_memory() -> Callable[..., list[CheckResult]]:
    """Runs memoryadmin's four checks, and fails the test unless all pass. See `run_checks`."""

    def check(talk: Talk, **options: Any) -> list[CheckResult]:
        results = run_checks(talk, **options)
        if faults := [
            f"{r.name} {r.outcome}: {r.detail}" for r in results if r.outcome != "passed"
        ]:
            pytest.fail("\n".join(faults), pytrace=False)
        return results

    return check
