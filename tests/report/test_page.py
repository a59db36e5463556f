"""report.html in a real browser."""

import io
import shutil

import pandas as pd
import pytest

import sparsebench as sb
from tests.helpers import ISTA, SMALL, cli, lasso_config, write

ATTACK = "</script><img src=x onerror='window.hacked=1'><b>&amp;"
DESKTOP = {"viewport": {"width": 1280, "height": 720}}
PHONE = {"viewport": {"width": 375, "height": 740}, "is_mobile": True, "has_touch": True}
PLOT = "document.getElementById('chart')"
CURVES = f"{PLOT}.data.filter(trace => trace.name)"
CUT_OFF = """[document.documentElement, ...document.querySelectorAll('.frame')]
    .filter(box => box.scrollWidth > box.clientWidth + 1).map(box => box.innerText.slice(0, 60))"""
QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
]


@pytest.fixture
def open_page():
    executable = shutil.which("chromium") or shutil.which("chromium-browser")
    if not executable:
        pytest.skip("needs Chromium on the PATH")
    from playwright.sync_api import sync_playwright

    faults = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=executable, args=QUIET)

        def open_report(path, device=DESKTOP):
            page = browser.new_context(offline=True, **device).new_page()
            page.on("pageerror", faults.append)
            page.on("request", lambda r: r.url.startswith("http") and faults.append(r.url))
            page.goto(path.resolve().as_uri())
            page.wait_for_selector(".legendtext")
            return page

        yield open_report
    assert not faults


def test_the_report(run, open_page):
    solvers = [{"fista": {"name": ATTACK}}, "ista", {"ista": {"name": "slow", "step": 1e-4}}]
    config = lasso_config(
        solvers=solvers, dataset={**SMALL, "name": ATTACK}, stop={"iterations": 999}, plots=["gap"]
    )
    page = open_page(sb.plot(run({**config, "grid": {"dataset.n": [20, 25]}}), format="html")[0])
    assert page.locator(".legendtext").all_text_contents() == [ATTACK, "ista", "slow"]
    assert page.evaluate("window.hacked") is None
    assert "numpy" in page.inner_text("body").partition("Provenance")[2]

    plot = "document.getElementById('chart')"
    assert page.evaluate(f"{plot}.layout.yaxis.type") == "log"
    page.uncheck("#log-y")
    page.select_option("#x", "iteration")
    assert page.evaluate(f"[{plot}.layout.yaxis.type, {plot}.data[0].x[1]]") == ["linear", 2]
    page.locator(".legendtoggle").nth(1).click()
    page.wait_for_function(f"{plot}.data[1].visible === 'legendonly'")

    for direction in (1, -1):
        page.click("#ranking >> text=time to 1e-4")
        keys = page.locator("#ranking td:nth-child(5)").evaluate_all(
            "cells => cells.map(c => c.dataset.key)"
        )
        assert keys == [*sorted(keys[:4], key=lambda key: direction * float(key)), "", ""]


def test_the_report_of_trials(run, open_page):
    config = {
        "problem": "recovery",
        "dataset": {"synthetic": "sparse-signal"},
        "solvers": ["omp", "lars"],
    }
    results = run(
        {**config, "trials": 20, "grid": {"dataset.k": [1, 2, 3]}, "plots": []}, plot=True
    )
    page = open_page(results.folder / "report.html")
    assert page.evaluate(f"{CURVES}.map(line => line.x)") == [[1, 2, 3]] * 2
    assert page.evaluate(f"{PLOT}.data.filter(trace => trace.fill).length") == 2
    rows = sb.compare(results).tables["differences"].records()
    marked = [row["l2_error low"] * row["l2_error high"] > 0 for row in rows]
    assert page.evaluate(f"{CURVES}[1].marker.symbol.map(s => s === 'star')") == marked
    assert any(marked)


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    """With a restarted solver and one that fails."""
    folder = tmp_path_factory.mktemp("report")
    write(
        folder / "s.py",
        ISTA + "\ndef broken(problem):\n    raise ValueError('a long reason ' * 20)",
    )
    grid = {"lam_ratio": [0.2, 0.1], "dataset.p": [30, 60]}
    config = lasso_config(
        solvers=["fista", "celer", "s.py:broken"], lam_ratio=None, grid=grid, repeats=3
    )
    cli("run", write(folder / "c.yaml", config).name, "--set", "seed=2", cwd=folder)
    return folder / "results/c/report.html"


@pytest.mark.parametrize("device", [DESKTOP, PHONE])
def test_the_first_screen_and_the_widths(report, open_page, device):
    page, size = open_page(report, device), device["viewport"]
    assert page.inner_text("#verdict") == sb.compare(report.parent).verdict
    assert page.locator("#overall tbody tr").first.bounding_box()["y"] < size["height"] - 20
    assert "minimise" in page.inner_text("main > p >> nth=0")
    assert page.evaluate(CUT_OFF) == []
    assert page.locator("#chart .main-svg").first.bounding_box()["width"] > 0.9 * size["width"]
    assert "sparsebench run c.yaml --set seed=2" in page.inner_text("dl")
    buttons = page.locator(".modebar-btn").evaluate_all("all => all.map(b => b.dataset.title)")
    assert set(buttons) <= {"Zoom", "Pan", "Reset axes"}


def test_a_swipe_on_the_chart_scrolls_the_page(report, open_page):
    page = open_page(report, PHONE)
    page.evaluate(f"{PLOT}.scrollIntoView()")
    before, session = page.evaluate("scrollY"), page.context.new_cdp_session(page)
    steps = [("touchStart", 250), *(("touchMove", y) for y in range(240, 90, -15))]
    for kind, y in steps:
        session.send(
            "Input.dispatchTouchEvent", {"type": kind, "touchPoints": [{"x": 200, "y": y}]}
        )
    session.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
    page.wait_for_function(f"scrollY > {before} + 50", timeout=5000)


def test_the_curves_are_the_medians(report, open_page):
    curves = sb.load(report.parent).curves().query("lam_ratio == 0.2 and `dataset.p` == 30")
    drawn = open_page(report).evaluate(f"{CURVES}.map(line => line.x)")
    for times, solver in zip(drawn, ("fista", "celer"), strict=False):
        assert times == pytest.approx(list(curves.seconds[curves.solver == solver]), rel=1e-5)


def test_the_keyboard_back_and_downloads(report, open_page):
    page = open_page(report)
    page.focus("#log-y")
    while page.evaluate("document.activeElement.getAttribute('aria-label')") != "fista":
        page.keyboard.press("Tab")
        assert page.evaluate("!!document.activeElement.closest('#chart')")
    for state in "'legendonly'", "true":
        page.keyboard.press("Space")
        page.wait_for_function(f"{PLOT}.data[0].visible === {state}")

    page.select_option("#cell", index=2)
    page.select_option("#y", "gap")
    page.goto("about:blank")
    page.go_back()
    page.wait_for_function(f"{PLOT}.layout?.yaxis.title.text === 'duality gap'")
    assert page.evaluate(f"{PLOT}.layout.title.text") == page.input_value("#cell")
    assert page.input_value("#y") == "gap"

    def downloaded(selector):
        with page.expect_download() as download:
            page.click(selector)
        return download.value.path().read_text(encoding="utf-8")

    assert len(pd.read_csv(io.StringIO(downloaded("[data-table=ranking][data-format=csv]")))) == 12
    assert r"\textbf" in downloaded("[data-table=pivot][data-format=tex]")
    assert "duality gap" in downloaded("#download-chart")


def test_in_print(report, open_page):
    page = open_page(report)
    page.set_viewport_size({"width": 680, "height": 960})
    page.emulate_media(media="print")
    page.wait_for_function("[...document.querySelectorAll('details')].every(d => d.open)")
    assert page.evaluate(CUT_OFF) == []
    assert not page.is_visible("#controls")
    assert page.pdf().startswith(b"%PDF")


def test_merged_folders_of_hundreds_of_cells(run, open_page):
    grid = {"lam_ratio": {"from": 0.1, "to": 0.9, "num": 30}, "dataset.n": {"from": 20, "to": 29}}
    config = lasso_config(lam_ratio=None, grid=grid, solvers=["working-set", "lars"], plots=[])
    folders = [run(config, out=name) for name in "ab"]
    page = open_page(sb.plot(*folders, format="html")[0], PHONE)
    assert page.locator("#cell option").count() == 300
    page.click("text=Show its 1200 rows")
    page.wait_for_function(f"({CUT_OFF}).length === 0")
    assert len(page.locator(".legendtext").all_text_contents()) == 4
