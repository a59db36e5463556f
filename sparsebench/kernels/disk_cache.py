"""Where compiled kernels are kept between processes.

Numba's own files are numbered, and listed in an index that is written first and without a lock. A
failed or racing write can leave that index pointing at other code. Here a file's name is a hash of
all that its code depends on, and the file appears whole or not at all.
"""

import contextlib
import hashlib
import pickle
import sys
import uuid
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import FunctionCache
from numba.core.serialize import dumps

_HASH_DIGITS = 24

_stamps: dict[str, bytes] = {}


def _source_stamp(module_name: str) -> bytes:
    """A digest of the module's source and of the project modules it draws on."""
    if module_name not in _stamps:
        module = sys.modules[module_name]
        digest = hashlib.sha256(Path(module.__file__ or "").read_bytes())
        _stamps[module_name] = digest.digest()  # ends any import cycle
        owners = {
            value.__name__ if isinstance(value, type(sys)) else getattr(value, "__module__", "")
            for value in vars(module).values()
        }
        package = module_name.partition(".")[0] + "."
        for owner in sorted(name for name in owners if name and name.startswith(package)):
            digest.update(_source_stamp(owner))
        _stamps[module_name] = digest.digest()
    return _stamps[module_name]


def _hash(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:_HASH_DIGITS]


class _HashedFiles:
    """One kernel's files. A key holds the argument types and the processor."""

    def __init__(self, folder: str, function: Any) -> None:
        self._folder = Path(folder)
        module = function.__module__.rpartition(".")[2]
        self._kernel = f"{module}.{function.__name__}.{sys.implementation.cache_tag}"
        self._source = _hash(_source_stamp(function.__module__), numba.__version__)

    def _path(self, key: Any) -> Path:
        return self._folder / f"{self._kernel}.{self._source}.{_hash(key)}.nbc"

    def load(self, key: Any) -> Any:
        try:
            stored_key, code = pickle.loads(self._path(key).read_bytes())
        except Exception:  # whatever is wrong with the file, compiling puts it right
            return None
        return code if stored_key == key else None

    def save(self, key: Any, code: Any) -> None:
        path = self._path(key)
        partial = path.with_suffix(f".{uuid.uuid4().hex}.tmp")
        try:
            partial.write_bytes(dumps((key, code)))
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
        for other in self._folder.glob(f"{self._kernel}.*.nbc"):
            if self._source not in other.name:  # compiled from an earlier source
                other.unlink(missing_ok=True)


class KernelCache(FunctionCache):  # type: ignore[misc]
    """Raises RuntimeError if Numba finds no folder that it can write to."""

    def __init__(self, function: Any) -> None:
        super().__init__(function)
        self._cache_file = _HashedFiles(self.cache_path, function)

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with contextlib.suppress(OSError):  # then the next process compiles it too
            super().save_overload(signature, compiled)
