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

    def open_report(*arguments):
        command = [os.environ["GRAPHDIFF"], *arguments, "--format", "html"]
        path.write_bytes(subprocess.run(command, stdout=subprocess.PIPE, check=False).stdout)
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
    expect(page.locator("#headline")).to_have_text("1 layer changed, 1 added; 1 of 6 weights changed")
    expect(page.locator("#list li span")).to_have_text(["dense", "dense_1", "dense_2/kernel"])
    page.keyboard.press("/")
    page.keyboard.type("changed")
    expect(page.locator("#list li:visible")).to_have_count(2)
    page.keyboard.press("Enter")
    expect(page.locator("#count")).to_have_text("1 of 2")
    page.locator("#details li").click()
    expect(page.locator("#details")).to_contain_text("ReluTanh")
    page.keyboard.press("f")
    page.locator(".box.changed", has_text="kernel").click()
    expect(page.locator("#details h2")).to_have_text("dense_2/kernel")
    assert page.locator(".histogram rect title").all_text_contents() == ["1"] + ["0"] * 40


def test_scopes_open_and_close(report):
    page = report(OLD, NEW)
    page.keyboard.press("f")
    expect(page.locator(".box.added")).to_have_count(5)
    page.locator(".frame.added text").click()
    expect(page.locator(".box.added")).to_have_text(["▸ + denseConst, MatMul, BiasAdd, Relu"])
    expect(page.locator(".arrow.added")).to_have_count(2)
    page.locator(".box.added").click()
    expect(page.locator(".box.added")).to_have_count(5)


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
    page.locator("#list li.changed", has_text="weights moved").first.click()
    page.locator("#details li", has_text="kernel").click()
    expect(page.locator(".histogram")).to_be_visible()


def test_a_large_pair_is_collapsed(report, tmp_path):
    changed = range(5_000, 100_000, 10_000)
    page = report(chain(tmp_path / "a.pbtxt", 100_000), chain(tmp_path / "b.pbtxt", 100_000, changed))
    assert (tmp_path / "report.html").stat().st_size < 5e6
    expect(page.locator(".box.changed")).to_have_count(10)
    expect(page.locator(".box.group", has_text="9,997 nodes")).to_have_count(9)
    expect(page.locator("#list li")).to_contain_text(["Neg -> Abs · 10 layers"])
    for place, node in enumerate(changed):
        page.locator("#list li").click()
        page.locator("#details li").nth(place).click()
        expect(page.locator(".box.selected", has_text=f"~ n{node}")).to_be_in_viewport()


def test_names_stay_text(report, tmp_path):
    name = "</script><img src=x onerror=alert(1)>'\"<!--/*DATA*/"
    model = tmp_path / "<b>.pbtxt"
    model.write_text(f'node {{ name: {json.dumps(name)} op: "Placeholder" device: "\\033[2J" }}')
    for arguments in ("show", model), (os.devnull, model):
        page = report(*arguments)
        page.locator("#list li").click()
        if arguments[0] != "show":
            page.locator("#details li").click()
        expect(page.locator("#details h2")).to_have_text(name)
        expect(page.locator("#details")).to_contain_text("\\x1b[2J")
        expect(page.locator("img, #title b")).to_have_count(0)
