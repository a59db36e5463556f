"""The machine and the software that results depend on."""

import contextlib
import functools
import hashlib
import os
import platform
import sys
from pathlib import Path
from typing import Any

import sparsebench

_LIBRARIES = ("numpy", "scipy", "numba", "llvmlite", "scikit-learn", "celer", "skglm")
_SPEED_SETTINGS = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE", "NUMBA_DISABLE_JIT", "NUMBA_CPU_NAME")
_SOURCES = ("core", "kernels", "problems", "datasets", "config", "execution", "store")


def _version_of(library: str) -> str | None:
    from importlib import metadata

    try:
        return metadata.version(library)
    except metadata.PackageNotFoundError:
        return None


def _cpu() -> str:
    with contextlib.suppress(OSError), open("/proc/cpuinfo") as info:
        for line in info:
            if line.startswith("model name"):
                return line.partition(":")[2].strip()
    return platform.processor()


@functools.cache
def _code_digest() -> str:
    root, code = Path(sparsebench.__file__).parent, hashlib.sha256()
    for path in sorted(path for folder in _SOURCES for path in (root / folder).rglob("*.py")):
        code.update(path.read_bytes())
    return code.hexdigest()[:16]


def describe() -> dict[str, Any]:
    """A cached curve is reused only while all of this is unchanged."""
    return {
        "versions": {
            "sparsebench": sparsebench.__version__,
            "python": platform.python_version(),
            **{name: _version_of(name) for name in _LIBRARIES},
        },
        "code": _code_digest(),
        "cpu": _cpu(),
        "cores": os.cpu_count(),
        "system": f"{platform.system()} {platform.machine()}",
        "settings": {name: os.environ[name] for name in _SPEED_SETTINGS if name in os.environ},
    }


def pin_threads(threads: int) -> list[dict[str, Any]]:
    """Limit every BLAS and OpenMP pool that is loaded, and report what is then in force."""
    from threadpoolctl import ThreadpoolController

    if (numba := sys.modules.get("numba")) and not numba.np.ufunc.parallel._is_initialized:
        # Numba read its setting at import, perhaps in the fork server, and sizes its pool by it.
        numba.config.NUMBA_NUM_THREADS = numba.np.ufunc.parallel.NUM_THREADS = threads
    pools = ThreadpoolController().select(user_api=["blas", "openmp"])
    pools.limit(limits=threads)
    kept = "internal_api", "version", "architecture", "num_threads"
    return sorted(({key: pool.get(key) for key in kept} for pool in pools.info()), key=repr)
