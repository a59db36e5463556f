"""What the manifest records so that an experiment can be understood, and run again."""

import ast
import importlib.util
import shlex
from pathlib import Path
from typing import Any

from sparsebench.config.code import Code
from sparsebench.config.specs import Experiment
from sparsebench.execution import git


def provenance(experiment: Experiment, codes: list[Code], out: Path) -> dict[str, Any]:
    """`codes` are the user's definitions of the problem."""
    commit = git.commit_at(experiment.folder)
    return {
        "git_commit": commit,
        "git_place": git.place_of(commit, experiment.folder),
        "command": _command(experiment, out),
        "sources": {f"{Path(c.file).name}:{c.name}": _source(c) for c in codes if c.file},
    }


def _command(experiment: Experiment, out: Path) -> str | None:
    if experiment.file is None:
        return None
    words = ["sparsebench", "run", str(experiment.file)]
    words += [word for setting in experiment.settings for word in ("--set", setting)]
    return shlex.join(
        words if out == Path("results", experiment.name) else [*words, "--out", str(out)]
    )


def _source(code: Code) -> str:
    """Its own definition alone, since the rest of its file may not be for sharing."""
    try:
        text = importlib.util.decode_source(Path(code.file).read_bytes())
        statements = ast.parse(text).body
    except (OSError, SyntaxError, ValueError):  # it was edited during the run
        return ""
    for node in reversed(statements):
        targets = [ast.unparse(target) for target in getattr(node, "targets", ())]
        if code.name in (getattr(node, "name", None), *targets):
            first = min([node.lineno, *(d.lineno for d in getattr(node, "decorator_list", ()))])
            return "\n".join(text.split("\n")[first - 1 : node.end_lineno])
    return ""
