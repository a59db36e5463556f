"""Figures for sparse recovery: metrics along a sweep, the choice of λ, the phase transition."""

from collections import defaultdict
from typing import Any

import numpy as np
from matplotlib.ticker import MaxNLocator
from scipy.special import ndtr

from sparsebench.core.arrays import Array
from sparsebench.core.curve import FAILURES
from sparsebench.report.collection import Collection, Series
from sparsebench.report.figures import style
from sparsebench.report.figures.convergence import draw_runs, finish_axes
from sparsebench.report.figures.layout import Pages, panels
from sparsebench.report.figures.palette import BLUE, GREY, VERMILION, line_styles
from sparsebench.report.figures.style import text
from sparsebench.report.sweeps import Line, numeric_keys, sweep_key, sweeps
from sparsebench.report.trials import mean_and_margin, metrics_of
from sparsebench.report.words import axis_label, name_of, setting

RECOVERED = 1e-4  # an `l2_error` up to this is exact recovery
_MOST_PATHS = 2000
_LOG_FROM_RATIO = 50  # of a key's greatest value to its least
_FEW_CELLS = 3  # whose solutions are drawn unasked


def _band(axes: Any, line: Line, metric: str, name: str, look: dict[str, Any]) -> None:
    x = [value for value, _ in line]
    mean, margin = np.array([mean_and_margin(s.by_trial(metric).values()) for _, s in line]).T
    axes.plot(x, mean, gid=name, **look)
    if len(x) == 1:
        axes.errorbar(x, mean, margin, color=look["color"], capsize=3)
    else:
        axes.fill_between(
            x, mean - margin, mean + margin, color=look["color"], alpha=0.2, linewidth=0
        )


def metrics(collection: Collection) -> Pages:
    """Each metric's mean along the grid's longest key, with 95% confidence bands."""
    key, styles, names = sweep_key(collection), line_styles(collection), metrics_of(collection)
    if _shape_varies(collection) and not collection.folders[0].config["plots"]:
        return iter(())  # the phase transition shows it better

    def panel(axes: Any, item: tuple[str, dict[str, Line], str]) -> None:
        title, lines, metric = item
        for place, (label, line) in enumerate(lines.items()):
            points = line if key else [(float(place), line[0][1])]
            _band(axes, points, metric, label, styles[line[0][1].label])
        values = [x for line in lines.values() for x, _ in line]
        if key is None:
            axes.set(xticks=[], xlim=(-1, len(lines)))
        elif min(values) > 0 and max(values) > _LOG_FROM_RATIO * min(values):
            axes.set_xscale("log")
        elif all(isinstance(value, int) for value in values):
            axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        axes.set(title=text(title), xlabel=text(axis_label(key or "")))
        axes.set(ylabel=text(name_of(metric)), ylim=(0, None))

    items = [(*sweep, metric) for sweep in sweeps(collection, key).items() for metric in names]
    return panels(collection.look, items, panel, len(names))


def _lambda_sweeps(collection: Collection) -> list[tuple[str, Line]]:
    """Each Lasso solver's sweep of λ, where the truth is known."""
    key = next(
        (k for k in numeric_keys(collection) if k.rpartition(".")[2] in ("lam", "lam_ratio")), None
    )
    found = []
    if key:
        for title, lines in sweeps(collection, key).items():
            for label, line in lines.items():
                usable = [s for _, s in line if {"lambda", "l2_error"} <= s.runs[0].values.keys()]
                points = [(lam, s) for s in usable if (lam := _typical(s, "lambda")) > 0]
                if len(points) > 1:
                    found.append((f"{label} on {title}", points))
    return found


def _typical(series: Series, metric: str) -> float:
    return float(np.median(list(series.by_trial(metric).values()) or [np.nan]))


def _best_for_first_draw(line: Line) -> int:
    return int(np.argmin([series.runs[0].values["l2_error"] for _, series in line]))


def lambda_error(collection: Collection) -> Pages:
    """The error against λ, with the discrepancy |log(‖r‖² / nσ²)| that can be had without the truth."""

    def panel(axes: Any, item: tuple[str, Line]) -> None:
        title, line = item
        _band(axes, line, "l2_error", name_of("l2_error"), {"color": BLUE, "marker": "o"})
        errors = [mean_and_margin(series.by_trial("l2_error").values())[0] for _, series in line]
        best = line[int(np.nanargmin(errors))][0]
        axes.axvline(best, color=GREY, linestyle=":", gid="least error")
        axes.set(xscale="log", xlabel="λ", ylabel=name_of("l2_error"), ylim=(0, None))
        axes.set_title(f"{text(title)}\nleast error at λ = {best:.3g}")
        if "discrepancy" in line[0][1].runs[0].values:
            twin = axes.twinx()
            look = {"color": VERMILION, "linestyle": "--"}
            _band(twin, line, "discrepancy", "discrepancy", look)
            twin.set(ylabel="discrepancy |log(‖r‖² / nσ²)|", ylim=(0, None))
            twin.grid(False)
            twin.spines["right"].set_visible(True)

    return panels(collection.look, _lambda_sweeps(collection), panel)


def stems(collection: Collection) -> Pages:
    """The first draw's solution over the truth: at a small, the best and a large λ, or by solver."""
    styles, items = line_styles(collection), []
    for title, line in _lambda_sweeps(collection):
        best = _best_for_first_draw(line)
        for word, place in (
            ("small", best // 3),
            ("best", best),
            ("large", (best + 2 * len(line) - 1) // 3),
        ):
            series = line[place][1]
            items.append((f"{title}: {word} λ = {series.runs[0].values['lambda']:.3g}", series))
    if not items and (len(collection.cells) <= _FEW_CELLS or collection.folders[0].config["plots"]):
        items = [
            (f"{collection.name_of(s.label)} on {collection.title_of(c)}", s)
            for c in collection.cells
            for s in c.series.values()
        ]

    def panel(axes: Any, item: tuple[str, Series]) -> None:
        title, series = item
        if (truth := series.runs[0].exhibit("truth")) is not None:
            where = np.flatnonzero(truth)
            axes.plot(
                where,
                truth[where],
                "o",
                color=VERMILION,
                markersize=8,
                fillstyle="none",
                gid="truth",
            )
        if (x := series.runs[0].solution) is not None:
            style.stems(
                axes, x, "estimate", color=styles[series.label]["color"], marker="o", markersize=2.5
            )
        axes.set_title(text(title))

    return panels(collection.look, items, panel, sharey="row")


def lambda_path(collection: Collection) -> Pages:
    """Every coefficient of the first draw against λ."""

    def panel(axes: Any, item: tuple[str, Line]) -> None:
        title, line = item
        runs = [series.runs[0] for _, series in line if series.runs[0].solution is not None]
        lams = [run.values["lambda"] for run in runs]
        path = np.array([run.solution for run in runs])
        truth = runs[0].exhibit("truth")
        true = np.zeros(path.shape[1], bool) if truth is None else truth != 0
        others = np.flatnonzero(~true & path.any(axis=0))[:_MOST_PATHS]
        axes.plot(lams, path[:, others], color=GREY, linewidth=0.6, gid="zero in the truth")
        axes.plot(lams, path[:, true], color=BLUE, gid="non-zero in the truth")
        axes.set(xscale="log", xlabel="λ", ylabel="coefficient", title=text(title))

    stored = [
        item for item in _lambda_sweeps(collection) if item[1][0][1].runs[0].solution is not None
    ]
    return panels(collection.look, stored, panel)


def objective(collection: Collection) -> Pages:
    """The first draw's objective against the iteration, at its best λ."""
    styles = line_styles(collection)

    def panel(axes: Any, item: tuple[str, Line]) -> None:
        title, line = item
        series = line[_best_for_first_draw(line)][1]
        draw_runs(axes, series.runs[:1], "iteration", "objective", "", styles[series.label])
        finish_axes(axes, False, "iteration", "objective")
        axes.set_title(text(f"{title}: λ = {series.runs[0].values['lambda']:.3g}"))

    return panels(collection.look, _lambda_sweeps(collection), panel)


def donoho_tanner(delta: Array) -> Array:
    """The largest k/n at which ℓ₁ recovers a signed sparse vector, as p grows with n/p = δ."""
    z = np.linspace(1e-3, 6, 3000)[:, None]
    m = (1 + z**2) * ndtr(-z) - z * np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi)
    return ((1 - 2 * m / delta) / (1 + z**2 - 2 * m)).max(axis=0)


def _shape_varies(collection: Collection) -> bool:
    keys = {key.removeprefix("dataset.") for key in numeric_keys(collection)}
    return bool(keys & {"n", "delta"} and keys & {"k", "rho"})


def phase_transition(collection: Collection) -> Pages:
    """The rate of exact recovery over δ = n/p and ρ = k/n, under the Donoho-Tanner curve."""
    if not _shape_varies(collection):
        return
    outcomes: dict[str, Any] = defaultdict(lambda: defaultdict(list))
    for cell in collection.cells:
        shape = {"dataset.n", "dataset.k", "dataset.delta", "dataset.rho"}
        rest = [setting(name_of(key), v) for key, v in cell.point.items() if key not in shape]
        for label, series in cell.series.items():
            known = next((run.values for run in series.runs if "n_over_p" in run.values), None)
            if known:
                place = (
                    cell.point.get("dataset.delta", known["n_over_p"]),
                    cell.point.get("dataset.rho", known["k_over_n"]),
                )
                outcomes[", ".join([collection.name_of(label), cell.dataset, *rest])][place] += [
                    run.status not in FAILURES and run.values.get("l2_error", 1) <= RECOVERED
                    for run in series.runs
                ]

    def panel(axes: Any, title: str) -> None:
        points = outcomes[title]
        deltas = np.unique([delta for delta, _ in points])
        for delta, left, right in zip(deltas, _edges(deltas)[:-1], _edges(deltas)[1:], strict=True):
            rhos = np.sort([rho for at, rho in points if at == delta])
            rates = [[np.mean(points[delta, rho])] for rho in rhos]
            mesh = axes.pcolormesh(
                [left, right], _edges(rhos), rates, vmin=0, vmax=1, cmap="cividis"
            )
        fine = np.linspace(0.005, 1, 200)
        axes.plot(
            fine,
            donoho_tanner(fine),
            color=VERMILION,
            linewidth=2,
            gid="Donoho-Tanner limit for ℓ₁",
        )
        axes.set(xlim=(0, 1), ylim=(0, 1), xlabel="δ = n/p", ylabel="ρ = k/n", title=text(title))
        axes.grid(False)
        axes.figure.colorbar(mesh, ax=axes, label="rate of exact recovery")

    yield from panels(collection.look, list(outcomes), panel)


def _edges(centres: Array) -> Array:
    if len(centres) == 1:
        return centres + np.array([-0.025, 0.025])
    middles = (centres[1:] + centres[:-1]) / 2
    return np.array([2 * centres[0] - middles[0], *middles, 2 * centres[-1] - middles[-1]])
