"""The process that a Dask worker starts for one batch: tasks come in, records go out."""

import os
import pickle
import select
import sys
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

from sparsebench.core.errors import InputError
from sparsebench.execution.local import Local
from sparsebench.execution.tasks import Setup, Task


def _run(setup: Setup, tasks: list[Task], root: Path) -> Any:
    variants = [
        replace(v, spec=replace(v.spec, code=v.spec.code.unpacked(root))) for v in setup.variants
    ]
    code = {reference: source.unpacked(root) for reference, source in setup.code.items()}
    records = []
    for finished in Local(jobs=1).run(replace(setup, variants=variants, code=code), tasks):
        records += finished
        if select.select([sys.stdin], [], [], 0)[0]:  # closed: nobody is waiting any more
            sys.exit(1)
    return records, {t.instance.key: (t.instance.optimum, t.instance.certified) for t in tasks}


def main() -> None:
    with open(os.dup(1), "wb") as reply, tempfile.TemporaryDirectory() as root:
        os.dup2(2, 1)  # a plug-in's prints must not reach the reply
        try:
            setup, tasks = pickle.load(sys.stdin.buffer)
            outcome = _run(setup, tasks, Path(root))
        except InputError as error:
            outcome = InputError(str(error))
        pickle.dump(outcome, reply)


if __name__ == "__main__":
    main()
