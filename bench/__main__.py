"""The command line."""

import argparse
import os
import shutil
from pathlib import Path

from bench import stages
from bench.report import report


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="python -m bench",
        description="Times ingest until the spans are queryable. Databases go under $TMPDIR.",
        formatter_class=argparse.ArgumentDefaultsHelpFormatter,
    )
    parser.add_argument("--spans", type=int, default=30_000, help="spans in a timed stretch")
    parser.add_argument("--rounds", type=int, default=3, help="the best of this many counts")
    parser.add_argument("--mlflow", type=_program, help="the mlflow program to compare with")
    parser.add_argument("--mlflow-spans", type=int, default=6_000, help="the most that it gets")
    parser.add_argument("--scale", type=int, default=1_000_000, help="spans to load; 0 skips it")
    options = parser.parse_args()
    if min(options.spans, options.rounds, options.mlflow_spans) < 1:
        parser.error("--spans, --rounds and --mlflow-spans must be positive")
    if options.scale and options.scale < 2 * options.spans:
        parser.error("--scale must be 0, or at least twice --spans")
    # The comparison is of the embedded server, whatever this shell is set up for.
    for name in ("DATABASE_URL", "CELERY_BROKER_URL"):
        os.environ.pop(name, None)

    mlflow_spans = min(options.mlflow_spans, options.spans)
    comparison = stages.compare(options.spans, options.rounds, options.mlflow, mlflow_spans)
    scale = stages.scale(options.scale, options.spans) if options.scale else None
    print(report(comparison, scale))


def _program(name: str) -> str:
    if not (found := shutil.which(name)):
        raise argparse.ArgumentTypeError(f"there is no program {name}")
    return str(Path(found).absolute())


if __name__ == "__main__":
    main()
