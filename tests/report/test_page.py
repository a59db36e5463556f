"""report.html in a real browser."""

import shutil

import pytest

import sparsebench as sb
from tests.helpers import SMALL, lasso_config

ATTACK = "</script><img src=x onerror='window.hacked=1'><b>&amp;"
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
        page = (
            playwright.chromium.launch(executable_path=executable, args=QUIET)
            .new_context(offline=True)
            .new_page()
        )
        page.on("pageerror", faults.append)
        page.on(
            "request", lambda request: request.url.startswith("http") and faults.append(request.url)
        )

        def open_report(path):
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
    results = run({**config, "trials": 3, "grid": {"dataset.k": [1, 2, 3]}, "plots": []}, plot=True)
    page = open_page(results.folder / "report.html")
    assert (
        page.evaluate("document.getElementById('chart').data.map(line => line.x)")
        == [[1, 2, 3]] * 2
    )
