"""Drives the HTML report in headless Chromium. GRAPHDIFF names the binary."""

import json
import os
import pathlib
import shutil
import subprocess

import pytest
from playwright.sync_api import expect, sync_playwright

ROOT = pathlib.Path(__file__).resolve().parents[3]
OLD, NEW = ROOT / "examples/models/v1.pbtxt", ROOT / "examples/models/v2.pbtxt"


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def report(browser, tmp_path):
    """Opens what graphdiff gives. The page must log nothing, and ask for nothing but itself."""
    page = browser.new_page(viewport={"width": 1280, "height": 760})
    path = tmp_path / "report.html"
    noise = []
    page.on("console", lambda message: noise.append(message.text))
    page.on("pageerror", noise.append)
    page.on("dialog", noise.append)
    page.on("request", lambda request: request.url == path.as_uri() or noise.append(request.url))

    def open_report(*arguments, env=None):
        command = [os.environ["GRAPHDIFF"], *arguments, "--format", "html"]
        path.write_bytes(subprocess.run(command, stdout=subprocess.PIPE, env=env, check=False).stdout)
        page.goto(path.as_uri())
        return page

    yield open_report
    page.close()
    assert noise == []


def chain(path, length, changed=()):
    nodes = ['node { name: "n0" op: "Placeholder" }']
    for i in range(1, length):
        nodes.append(f'node {{ name: "n{i}" op: "{"Abs" if i in changed else "Neg"}" input: "n{i - 1}" }}')
    path.write_text("\n".join(nodes))
    return path


def test_search_click_and_next(report):
    page = report(OLD, NEW)
    expect(page.locator("#headline")).to_have_text("3 nodes changed, 5 added, 9 renamed")
    page.keyboard.press("/")
    page.keyboard.type("changed")
    expect(page.locator("#list li:visible")).to_have_count(3)
    page.keyboard.press("Enter")
    page.keyboard.press("n")
    expect(page.locator("#count")).to_have_text("2 of 3")
    expect(page.locator("#details")).to_contain_text("ReluTanh")
    page.keyboard.press("p")
    expect(page.locator("#count")).to_have_text("1 of 3")
    page.keyboard.press("f")
    page.locator(".box", has_text="dense_2/kernel").click()
    expect(page.locator("#details h2")).to_have_text("dense_2/kernel")
    assert page.locator(".histogram rect title").all_text_contents() == ["1"] + ["0"] * 40


def test_pan_zoom_and_theme(report):
    page = report(OLD, NEW)
    box = page.locator(".box").first
    before = box.bounding_box()
    page.mouse.move(350, 400)
    page.mouse.down()
    page.mouse.move(400, 400)
    page.mouse.up()
    assert box.bounding_box()["x"] == pytest.approx(before["x"] + 50, abs=1)
    page.keyboard.press("+")
    assert box.bounding_box()["width"] == pytest.approx(before["width"] * 1.3, rel=0.02)
    page.locator("#theme").click()
    expect(page.locator("body")).to_have_css("background-color", "rgb(13, 17, 23)")


def test_a_run_shows_its_cause_and_its_plot(report):
    page = report(ROOT / "testdata/keras/exported", ROOT / "testdata/keras/retrained", "--run")
    expect(page.locator("#verdict")).to_contain_text("The outputs differ")
    expect(page.locator("#details")).to_contain_text("Cause 1")
    expect(page.locator(".box.cause.selected")).to_be_in_viewport()
    page.locator("#plot").hover()
    expect(page.locator("#pointed")).to_contain_text("in all")
    page.locator("#list li.changed").first.click()
    expect(page.locator(".histogram")).to_be_visible()


def test_a_large_pair_is_collapsed(report, tmp_path):
    changed = range(5_000, 100_000, 10_000)
    page = report(chain(tmp_path / "a.pbtxt", 100_000), chain(tmp_path / "b.pbtxt", 100_000, changed))
    assert (tmp_path / "report.html").stat().st_size < 5e6
    expect(page.locator(".box.changed")).to_have_count(10)
    expect(page.locator(".box.group", has_text="9,997 nodes")).to_have_count(9)
    for node in changed:
        expect(page.locator(".box.selected", has_text=f"~ n{node}")).to_be_in_viewport()
        page.keyboard.press("n")


def test_names_stay_text(report, tmp_path):
    name = "</script><img src=x onerror=alert(1)>'\"<!--/*DATA*/"
    model = tmp_path / "<b>.pbtxt"
    model.write_text(f'node {{ name: {json.dumps(name)} op: "Placeholder" device: "\\033[2J" }}')
    for arguments in ("show", model), (OLD, model):
        page = report(*arguments)
        page.locator("#list li", has_text="onerror").click()
        expect(page.locator("#details h2")).to_have_text(name)
        expect(page.locator("#details")).to_contain_text("\\x1b[2J")
        expect(page.locator("img, #title b")).to_have_count(0)


def test_without_graphviz_the_rest_is_there(report):
    page = report(OLD, NEW, env={"PATH": "/nowhere"})
    expect(page.locator("#undrawn")).to_contain_text("install Graphviz")
    page.keyboard.press("n")
    expect(page.locator("#count")).to_contain_text("2 of")
