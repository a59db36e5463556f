"""Describe an exception to the person whose code raised it."""

import inspect
import os
import traceback
from pathlib import Path
from typing import Any

from sparsebench.core.ownership import is_users


def describe_error(error: BaseException) -> str:
    """One line: the exception, and the user's own last line on the way to it, if there is one."""
    name = "out of memory" if isinstance(error, MemoryError) else type(error).__name__
    text = " ".join(str(error).split())[:400]
    frames = [f for f in traceback.extract_tb(error.__traceback__) if f.filename[:1] != "<"]
    frames = [f for f in frames if is_users(f.filename) and os.path.isfile(f.filename)] or frames
    place = f" ({Path(frames[-1].filename).name}, line {frames[-1].lineno})" if frames else ""
    return f"{name}: {text}{place}"


def place_of(definition: Any) -> str:
    """Where a function or class is defined, as " (mine.py, line 3)"; empty if that is unknown."""
    try:
        file, line = inspect.getfile(definition), inspect.getsourcelines(definition)[1]
    except (OSError, TypeError):
        return ""
    return f" ({Path(file).name}, line {line})"


def full_traceback(error: BaseException) -> str:
    return "".join(traceback.format_exception(error))
