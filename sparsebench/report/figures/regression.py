"""Each regressed curve beside its baseline."""

from typing import Any

from sparsebench.report.collection import Collection
from sparsebench.report.figures.convergence import draw_runs, finish_axes
from sparsebench.report.figures.layout import Pages, panels
from sparsebench.report.figures.palette import GREY, VERMILION
from sparsebench.report.figures.style import text
from sparsebench.report.gate import Regression
from sparsebench.report.words import name_of


def regression(regressions: list[Regression], baseline: Collection) -> Pages:
    metrics = baseline.trial_metrics

    def panel(axes: Any, found: Regression) -> None:
        axes.set_title(text(f"{found.before.label} on {baseline.title_of(found.cell)}"))
        sides = [
            ("baseline", found.before, {"color": GREY, "linestyle": "--", "marker": "s"}),
            ("results", found.after, {"color": VERMILION, "linestyle": "-", "marker": "o"}),
        ]
        if metrics:
            metric = next((m for m in metrics if m in " ".join(found.changes)), metrics[0])
            for name, series, style in sides:
                values = sorted(series.by_trial(metric).values()) if series else []
                axes.plot(range(1, len(values) + 1), values, gid=name, **style)
            axes.set(xlabel="trials, in order of the metric", ylabel=name_of(metric))
            return
        x = "seconds" if all(change.startswith("time") for change in found.changes) else "iteration"
        axes.set_yscale("log")
        for name, series, style in sides:
            draw_runs(axes, series.runs if series else [], x, "suboptimality", name, style)
        finish_axes(axes, False, x, "suboptimality")

    yield from panels(baseline.look, regressions, panel, notes=baseline.caveats)
