"""`make eval`: the gate's accuracy, with the default policy and through the gate's own code."""

import argparse
import os
import tempfile
from pathlib import Path

import django


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m evaluation", description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument("--misses", action="store_true", help="also print each wrong answer")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as home:
        os.environ.pop("DATABASE_URL", None)
        os.environ.update(MEMORYADMIN_HOME=home, DJANGO_SETTINGS_MODULE="memoryadmin.settings")
        django.setup()
        from evaluation.report import report

        report(options.data, show_misses=options.misses)


if __name__ == "__main__":
    main()
