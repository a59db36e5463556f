"""Read NumPy archives, never with pickles."""

import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np

from sparsebench.core import limits
from sparsebench.core.errors import InputError
from sparsebench.core.problem import Data
from sparsebench.datasets import files


def read_npz(path: Path, has_target: bool, target: str | None = None) -> Data:
    """The matrix is `A`, `X` or `points`, or SciPy's sparse fields; the target `y` or `b`."""
    try:
        with zipfile.ZipFile(path) as archive:
            members = archive.infolist()
        if not all(member.filename.endswith(".npy") for member in members):
            raise InputError("this is not a NumPy archive; save a spreadsheet as CSV")
        size = sum(member.file_size for member in members)
        limits.require_text(size, path.stat().st_size, "the archive")
        with np.load(path, allow_pickle=False) as stored:
            return _data_in(stored, path, has_target, target)
    except InputError as error:
        raise type(error)(f"{path}: {error}") from None
    except (ValueError, MemoryError, NotImplementedError) as error:
        raise InputError(
            f"{path}: it must hold plain numeric arrays, no pickles ({error})"
        ) from None
    except (OSError, EOFError, KeyError, zipfile.BadZipFile, zlib.error) as error:
        raise files.unreadable(path, error) from None


def _data_in(stored: Any, path: Path, has_target: bool, target: str | None) -> Data:
    def find(what: str, *names: str) -> Any:
        found = [key for key in stored.files if key in names]
        found = found or [key for key in stored.files if key.lower() in map(str.lower, names)]
        if len(found) != 1:
            raise InputError(
                f"expected one array for {what}, named {' or '.join(names)}, "
                f"but it holds {', '.join(stored.files) or 'nothing'}"
            )
        return stored[found[0]]

    if "format" in stored.files and "shape" in stored.files:
        from scipy import sparse

        A = sparse.load_npz(path)
        if A.format in ("csr", "csc", "bsr"):
            A.check_format(full_check=True)
    elif len(stored.files) == 1:
        A = stored[stored.files[0]]
    else:
        A = find("the matrix", "A", "X", "points", "arr_0")
    if not has_target:
        return Data(A)
    y = find("the target", *([target] if target else ["y", "b", "target", "arr_1"]))
    sigma = stored["sigma"] if "sigma" in stored.files else None
    return Data(A, y, stored["truth"] if "truth" in stored.files else None, sigma)
