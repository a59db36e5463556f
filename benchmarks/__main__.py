"""Run the named suites, or all, each in its own process, and keep their tables."""

import subprocess
import sys

from benchmarks.common import OUT

SUITES = (
    "mnist",
    "adapters",
    "lasso",
    "options",
    "bilevel",
    "threads",
    "paths",
    "families",
    "validation",
    "recovery",
    "fits",
    "circles",
    "ellipsoids",
    "reading",
    "runner",
    "textbook",
    "scale",
    "commands",
    "startup",
)

OUT.mkdir(parents=True, exist_ok=True)
failed = []
for suite in sys.argv[1:] or SUITES:
    if suite not in SUITES:
        sys.exit(f"unknown suite {suite}; choose from {', '.join(SUITES)}")
    command = [sys.executable, "-m", f"benchmarks.{suite}"]
    finished = subprocess.run(command, stdout=subprocess.PIPE, text=True)
    (OUT / f"{suite}.md").write_text(finished.stdout)
    print(finished.stdout, flush=True)
    failed += [suite] if finished.returncode else []
sys.exit(f"failed: {', '.join(failed)}" if failed else 0)
