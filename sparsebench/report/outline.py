"""The plan that `--dry-run` prints."""

from sparsebench.config import plan
from sparsebench.config.specs import Experiment
from sparsebench.config.text import describe_values
from sparsebench.report.table import Table
from sparsebench.report.words import counted


def outline(experiment: Experiment, only: list[str]) -> Table:
    cells, listed = plan.cells(experiment), plan.variants(experiment)
    variants = [listed[index] for index in sorted(plan.chosen_variants(listed, only))]
    rows: list[list[object]] = [
        [
            draw.spec.label,
            describe_values({**draw.point, **cell.parameters}),
            variant.spec.label,
            describe_values({**variant.options, **variant.overrides}),
            experiment.trials * experiment.repeats,
        ]
        for draw in plan.draws(experiment)
        if not draw.trial
        for cell in cells
        for variant in variants
    ]
    budget = experiment.budget
    note = (
        f"{counted(experiment.trials, 'trial')} × {counted(experiment.repeats, 'repeat')} on "
        f"{counted(experiment.threads, 'thread')}; each run stops at tol {experiment.tol:g}, "
        f"{budget.seconds:g} s or {counted(budget.iterations, 'iteration')}."
    )
    runs = len(rows) * experiment.trials * experiment.repeats
    title = f"Plan: {counted(runs, 'run')} of the {experiment.kind.name} problem"
    return Table("plan", title, ["dataset", "parameters", "solver", "options", "runs"], rows, note)
