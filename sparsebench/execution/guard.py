"""A process that cleans up after a supervisor that was killed. It runs as a script.

Each line of its input adds or removes something to clean up: a worker's process, or a scratch
folder. When the input ends, the supervisor is gone.
"""

import contextlib
import json
import os
import shutil
import signal
import subprocess
import sys


def kill_family(pid: int) -> None:
    """End a worker and all that it has started. It leads a group, unless it has only just begun."""
    if sys.platform == "win32":
        subprocess.run(["taskkill", "/F", "/T", "/PID", str(pid)], capture_output=True)
        return
    for kill in (os.killpg, os.kill):
        with contextlib.suppress(OSError):
            kill(pid, signal.SIGKILL)


def main() -> None:
    watched: set[int | str] = set()
    for line in sys.stdin:
        wanted, item = json.loads(line)
        if wanted:
            watched.add(item)
        else:
            watched.discard(item)
    # The workers go first, since they may still be writing to the folders.
    for pid in (item for item in watched if isinstance(item, int)):
        kill_family(pid)
    for folder in (item for item in watched if isinstance(item, str)):
        shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    main()
