"""Start a worker or the fork server in any Python, which need not have sparsebench installed.

It runs as a script, given the module to start and where the supervisor's own modules lie.
"""

import importlib
import importlib.abc
import importlib.machinery
import json
import sys
from typing import Any

OLDEST_PYTHON = 3, 11


class _Lender(importlib.abc.MetaPathFinder):
    """Finds these top-level modules in these folders, and nothing else there."""

    def __init__(self, folders: "dict[str, str]") -> None:
        self._folders = folders

    def find_spec(self, name: str, path: Any, target: Any = None) -> Any:
        if name not in self._folders:
            return None
        return importlib.machinery.PathFinder.find_spec(name, [self._folders[name]])


def main() -> None:
    if sys.version_info < OLDEST_PYTHON:
        sys.exit(f"a solver's environment needs Python 3.11 or later, not {sys.version.split()[0]}")
    folders = json.loads(sys.argv[2])
    # sparsebench must be the supervisor's; the others serve only where the environment lacks them.
    sys.meta_path.insert(0, _Lender({"sparsebench": folders.pop("sparsebench")}))
    sys.meta_path.append(_Lender(folders))
    importlib.import_module(sys.argv[1]).main()


if __name__ == "__main__":
    main()
