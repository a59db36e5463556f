"""Run the named suites, or all, each in its own process, and keep their tables."""

import subprocess
import sys

from benchmarks.common import OUT

SUITES = (
    "mnist",
    "lasso",
    "paths",
    "recovery",
    "circles",
    "ellipsoids",
    "reading",
    "runner",
    "textbook",
    "scale",
)

OUT.mkdir(parents=True, exist_ok=True)
for suite in sys.argv[1:] or SUITES:
    if suite not in SUITES:
        sys.exit(f"unknown suite {suite}; choose from {', '.join(SUITES)}")
    command = [sys.executable, "-m", f"benchmarks.{suite}"]
    tables = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
    (OUT / f"{suite}.md").write_text(tables)
    print(tables, flush=True)
