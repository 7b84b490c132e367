"""`make eval`: the gate's accuracy, with the default policy and through the gate's own code."""

import argparse
import os
import tempfile
from pathlib import Path

import django

from evaluation.floors import breaches


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m evaluation", description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument(
        "--tuning", action="store_true", help="leave out the untouched set, as you tune the gate"
    )
    parser.add_argument(
        "--misses", action="store_true", help="print wrong answers, but none of the untouched set"
    )
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as home:
        os.environ.pop("DATABASE_URL", None)
        os.environ.update(MEMORYADMIN_HOME=home, DJANGO_SETTINGS_MODULE="memoryadmin.settings")
        django.setup()
        from evaluation.report import CASES, UNTOUCHED, report

        folders = [*([] if options.tuning else [UNTOUCHED]), options.data, CASES]
        figures = report(folders, show_misses=options.misses)
    if failures := breaches(figures):
        raise SystemExit("\n".join(["", *failures]))


if __name__ == "__main__":
    main()
