"""Figures that go into a paper as they are."""

import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import to_hex
from matplotlib.text import Text

import sparsebench as sb
from tests.helpers import ISTA, SMALL, cli, lasso_config, write

SWEEP = {"dataset.p": [20, 40, 80, 160, 320], "lam_ratio": [0.5, 0.2, 0.1]}


@pytest.fixture(scope="module")
def sweep(tmp_path_factory):
    solvers = ["working-set", "fista", {"ista": {"name": "slow", "step": 1e-6}}]
    dataset = {**SMALL, "name": "a dataset with a rather long name, as people give them"}
    config = lasso_config(
        solvers=solvers,
        dataset=dataset,
        lam_ratio=None,
        grid=SWEEP,
        repeats=3,
        stop={"iterations": 600},
    )
    return sb.run(config, out=tmp_path_factory.mktemp("sweep"))


def legend(figure):
    return [entry.get_text() for entry in figure.legends[0].get_texts()]


def colours(figure):
    handles = figure.legends[0].legend_handles
    return {
        name: to_hex(handle.get_color())
        for name, handle in zip(legend(figure), handles, strict=True)
    }


def assert_nothing_is_clipped(figure):
    (canvas := FigureCanvasAgg(figure)).draw()
    titles = [axes.title for axes in figure.axes]
    labels = [axis.label for axes in figure.axes for axis in (axes.xaxis, axes.yaxis)]
    for artist in (*titles, *labels, *figure.legends):
        if not isinstance(artist, Text) or artist.get_text():
            box = artist.get_window_extent(canvas.get_renderer())
            assert all(figure.bbox.padded(1).contains(*corner) for corner in box.corners()), artist
    for axis in (axis for axes in figure.axes for axis in (axes.xaxis, axes.yaxis)):
        low, high = sorted(axis.get_view_interval())
        assert axis.get_scale() != "log" or sum(low <= at <= high for at in axis.get_ticklocs()) > 1
    for axes in figure.axes:
        low, high = sorted(axes.get_xlim())
        shown = [
            label for label in axes.get_xticklabels() if low <= label.get_position()[0] <= high
        ]
        ticks = [label.get_window_extent() for label in shown if label.get_text()]
        assert all(box.count_overlaps(ticks) <= 1 for box in ticks), shown
    boxes = [title.get_window_extent(canvas.get_renderer()) for title in titles]
    assert all(box.count_overlaps(boxes) <= 1 for box in boxes)


def test_a_sweep_is_drawn_as_scaling(sweep):
    assert {path.name for path in (sweep.folder / "figures").iterdir()} == {
        "scaling.png",
        "profile.png",
    }
    figure = sb.figure(sweep, "scaling", target=1e-6)
    assert legend(figure) == ["working-set", "fista", "slow", "not reached"]
    assert [axes.get_title().split()[-3:] for axes in figure.axes][1] == ["λ/λmax", "=", "0.2"]
    rows = sb.compare(sweep, target=1e-6).tables["pivot"].to_pandas().query("lam_ratio == 0.5")
    line = next(line for line in figure.axes[0].lines if line.get_label() == "working-set")
    assert list(line.get_xdata()) == SWEEP["dataset.p"]
    assert list(line.get_ydata()) == pytest.approx(list(rows["working-set"]))
    other = sb.figure(sweep, "scaling", x="lam_ratio", y="memory")
    assert (len(other.axes), other.axes[0].get_ylabel()) == (5, "added memory (MB)")


def test_scaling_along_a_solvers_parameter(run):
    results = run(lasso_config(solvers=["bilevel", "fista"], grid={"bilevel.memory": [2, 5, 20]}))
    figure = sb.figure(results, "scaling", y="iterations")
    assert (legend(figure), figure.axes[0].get_xlabel()) == (["bilevel", "fista"], "memory")
    assert len(set(figure.axes[0].lines[1].get_ydata())) == 1


@pytest.mark.parametrize("kind", ["convergence", "scaling", "solution", "profile"])
@pytest.mark.parametrize(
    "options", [{}, {"width": 3.25}, {"width": 7, "font": "serif", "font_size": 11}]
)
def test_no_title_is_clipped(sweep, kind, options):
    figure = sb.figure(sweep, kind, **options)
    assert_nothing_is_clipped(figure)
    assert figure.get_figwidth() == options.get("width", figure.get_figwidth())
    assert not any(
        "dataset." in axes.get_title() or "_" in axes.get_title() for axes in figure.axes
    )


@pytest.mark.parametrize("end", [0.0013, 0.0151, 0.00019, 1.8])
def test_long_tick_labels_do_not_collide(sweep, end):
    assert_nothing_is_clipped(sb.figure(sweep, "convergence", xlim=[0, end], only=["fista"]))


def test_titles_over_round_panels_are_not_clipped(run):
    results = run(Path(__file__).parents[2] / "configs/four-points.yaml")
    assert_nothing_is_clipped(sb.figure(results, "circles"))


def test_solvers_cells_labels_colours_and_limits(sweep):
    figure = sb.figure(
        sweep,
        only=["FISTA", "working-set"],
        cells={"p": [80, 20], "lam_ratio": 0.2},
        labels={"fista": "FISTA $1$", "dataset.p": "features"},
        colors={"fista": "red"},
        ylim=[1e-9, 1],
        style="ggplot",
    )
    assert colours(figure) == {r"FISTA \$1\$": "#ff0000", "working-set": "#009e73"}
    assert [re.search(r"features = (\d+)", a.get_title())[1] for a in figure.axes] == ["80", "20"]
    assert figure.axes[0].get_ylim() == (1e-9, 1)
    assert to_hex(figure.axes[0].get_facecolor()) == "#e5e5e5"


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"only": "fist"}, "did you mean 'fista'"),
        ({"cells": {"lam_ratio": 0.7}}, "unknown lam_ratio of a cell"),
        ({"colors": {"fista": "reed"}}, "not a colour"),
        ({"font": "Nonesuch"}, "unknown font"),
        ({"style": "nonesuch"}, "unknown Matplotlib style"),
        ({"width": 0}, "width"),
        ({"widht": 3}, "did you mean 'width'"),
        ({"height": 2}, "needs a height of"),
        ({"page": 3}, "no page 3"),
    ],
)
def test_mistakes(sweep, options, words):
    with pytest.raises(sb.InputError, match=words):
        sb.figure(sweep, **options)


def test_a_narrow_pdf_has_its_size_and_its_fonts(sweep, here):
    words = "--kind", "convergence", "--cell", "p=20", "--cell", "lam_ratio=0.2", "--only", "fista"
    assert (
        cli(
            "plot", sweep.folder, *words, "--width", 3.25, "--format", "pdf", "--out", "."
        ).returncode
        == 0
    )
    sb.figure(sweep, "scaling", width=3.25).savefig(here / "mine.pdf")
    for path in here / "figures/convergence.pdf", here / "mine.pdf":
        content = path.read_bytes()
        assert re.search(rb"/MediaBox \[ 0 0 234 ", content)
        assert b"/FontFile2" in content and b"/Type3" not in content


def test_a_solver_keeps_its_colour_and_has_one_entry(run, here):
    write(
        here / "s.py",
        ISTA + "\ndef shaky(problem):\n    assert problem.size < 35\n    return ista(problem)",
    )
    alone = run(lasso_config(solvers=["s.py:ista"]), out="a")
    crowd = run(
        lasso_config(solvers=["s.py:shaky", "fista", "s.py:ista"], grid={"dataset.p": [30, 40]})
    )
    found = colours(sb.figure(crowd))
    assert list(found) == ["s.py:shaky (failed in 1)", "fista", "s.py:ista"]
    assert found["s.py:ista"] == colours(sb.figure(alone))["s.py:ista"]


def test_curves_are_what_the_figure_draws(run):
    results = run(lasso_config(solvers=["fista", "celer"], repeats=3))
    curves, lines = results.curves(), sb.figure(results).axes[0].lines
    for line, (_, curve) in zip(lines, curves.groupby("solver", sort=False), strict=True):
        np.testing.assert_array_equal(line.get_xdata(), curve.seconds)
        assert curve.seconds.is_monotonic_increasing
    medians = results.traces.query("solver == 'fista'").groupby("iteration").seconds.median()
    assert list(curves.query("solver == 'fista'").seconds) == pytest.approx(list(medians))


def test_a_papers_figures_are_redrawn_as_they_were_asked_for(run, here):
    write(here / "mine.mplstyle", "axes.facecolor: 123456")
    config = lasso_config(solvers=["ista", "fista"], figure={"style": "mine.mplstyle"})
    config = write(here / "lasso.yaml", config)
    (path,) = sb.plot(run(config), kinds="gap", format="svg", only="fista", width=3.25)
    (edited,) = sb.plot("results/lasso", kinds="solution", format="svg")
    edited.write_text("mine")
    sb.plot("results/lasso", kinds="iterations", format="svg", labels={"ista": "gone"})
    run(config, set=["dataset.name=renamed", "solvers=fista"])
    assert "renamed" in path.with_stem("iterations").read_text(encoding="utf-8")
    drawn = path.read_text(encoding="utf-8")
    assert all(words in drawn for words in ("renamed", 'width="234pt"', "#123456"))
    assert (">ista" not in drawn, edited.read_text()) == (True, "mine")


def test_the_gates_figure_is_not_clipped(run):
    from sparsebench.report import gate
    from sparsebench.report.collection import Collection
    from sparsebench.report.figures.regression import regression

    config = lasso_config(dataset={**SMALL, "name": "long " * 15}, grid={"dataset.n": [20, 25, 30]})
    before = run(config, out="a")
    verdict = gate.judge([run(config, out="b", set="ista.step=1e-4")], before, gate.Rules())
    assert_nothing_is_clipped(next(regression(verdict.regressions, Collection([before]))))


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
def test_history_is_in_commit_order_and_marks_the_change(run, here, monkeypatch):
    def git(*words):
        identity = ["-c", "user.name=t", "-c", "user.email=t@example.com"]
        return subprocess.check_output(["git", *identity, *words], text=True).strip()

    git("init", "-q")
    commits = []
    for name, step in ("c", 1.0), ("a", 0.99), ("d", 0.4), ("b", 0.41):
        write(here / "s.py", ISTA.replace("step=1.0", f"step={step}"))
        git("add", "s.py")
        git("commit", "-qm", name)
        commits.append(git("rev-parse", "--short=7", "HEAD"))
        run(lasso_config(solvers=["s.py:ista"]), out=name)
    folders = [here / name for name in "abcd"]
    for where in here, here.parent:  # the second has no repository to ask
        monkeypatch.chdir(where)
        rows = sb.compare(*folders).tables["history"].records()
        assert [row["commit"] for row in rows] == commits
        assert [row["change"][:12] for row in rows] == ["", "", "iterations +", ""]
    figure = sb.figure(folders, "history")
    assert [label.get_text() for label in figure.axes[0].get_xticklabels()] == commits
    assert legend(figure) == ["s.py:ista", "changed"]
    assert list(figure.axes[0].lines[1].get_xdata()) == [2]
    assert_nothing_is_clipped(figure)
