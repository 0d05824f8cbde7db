import base64
import json
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

import simt
from simt.cli import main
from tests.browser import chromium
from tests.staged import NESTED, run_body

MARKUP = "</script><img src=x onerror=alert(1)>"
RAMP = np.arange(32 * 16, dtype=np.float32).reshape(32, 16)
STORED = Path(__file__).parent / "results" / "format-1"


def content(page):
    return json.loads(re.search(r'id="run">(.*?)</script>', page)[1])


def run_with_tile(folder, values, dtype="f32", body=NESTED, **options):
    shape = "x".join(map(str, values.shape))
    return run_body(
        folder, body, loads={0xC000_0000: values}, dumps={"c": f"0xc0000000:{dtype}:{shape}"}, **options
    )


def test_the_page_in_a_browser(tmp_path):
    body = re.sub(r"(tail_\w+):", r'.set "<b>\1", .', NESTED)
    run = run_with_tile(
        tmp_path, RAMP, body=body.replace("mul a1, a0, a0", f"mul a1, a0, a0  /* {MARKUP} */")
    )
    run = replace(run, kernel=MARKUP, console=MARKUP, findings=[{"kind": "race", "message": MARKUP}])
    expected = RAMP.copy()
    expected[20, 3] = -1.5
    pages = {
        "wrong": (run, {"c": expected}),
        "graded": (replace(run, options={"trace": True}), {"c": RAMP + np.float32([1, 10, 100, 0] * 4)}),
        "stored": (STORED, None),
        "functional": (run_body(tmp_path, "nop", functional=True), None),
        "fault": (run_body(tmp_path, "nop; .word 0", cores=9), {"missing": RAMP}),
    }
    with chromium() as browser:
        page, errors, requests = browser.new_page(), [], []
        page.on("pageerror", errors.append)
        page.on("console", errors.append)
        page.on("request", lambda request: requests.append(request.url))

        def visit(name):
            simt.report(pages[name][0], against=pages[name][1], out=tmp_path / f"{name}.html")
            page.goto((tmp_path / f"{name}.html").as_uri())

        def hover(element, x, y):
            box = element.bounding_box()
            element.hover(position={"x": x * box["width"], "y": y * box["height"]})
            return page.inner_text("#tip").split()

        visit("wrong")
        assert (page.inner_text(".badge"), page.inner_text("h1")) == ("mismatch", MARKUP)
        assert MARKUP in page.inner_text("#findings")
        assert MARKUP in page.inner_text("#hot")
        assert "<b>tail" in page.inner_text("#stages")
        assert page.locator("img").count() == 0
        difference = page.locator("#tiles .plot").nth(2)
        assert (
            " ".join(hover(difference, 3.5 / 16, 20.5 / 32))
            == "c[20, 3] wrong got 323 expected -1.5 difference 325"
        )
        pixels = difference.evaluate(
            "box => [...box.firstChild.getContext('2d').getImageData(0, 0, 16, 32).data]"
        )
        red, green = np.reshape(pixels, (32, 16, 4)).transpose(2, 0, 1)[:2]
        assert np.argwhere(red > green + 100).tolist() == [[20, 3]]
        assert "<b>tail" in hover(page.locator("#timeline .plot").nth(1), 0.9, 0.05)
        page.get_by_role("button", name="Main cause").click()
        page.get_by_role("button", name="Instructions").click()
        assert "add a1, a1, a1" in page.inner_text("#hot")

        assert "Run with --trace" in page.inner_text("#timeline")

        visit("graded")
        pixels = difference.evaluate(
            "box => [...box.firstChild.getContext('2d').getImageData(0, 0, 3, 1).data]"
        )
        small, middling, large = np.reshape(pixels, (3, 4)).sum(axis=1)
        assert small > middling > large
        assert "Run with --trace" not in page.inner_text("#timeline")

        visit("stored")
        for button in page.locator(".names button").all():
            button.click()
            assert page.locator("#tiles canvas").count() in (1, 3)
        assert "Run the kernel again" in page.inner_text("#timeline")
        visit("functional")
        assert "--functional" in page.inner_text("#timeline")
        visit("fault")
        assert page.inner_text(".badge") == "fault"
        assert "first 64 warps" in page.inner_text("#timeline")
        assert errors == []
        assert requests == [(tmp_path / f"{name}.html").as_uri() for name in pages]


@pytest.mark.parametrize("shape", [(1000, 700), (700_001,), (3, 90_000), (5, 300, 300)])
def test_a_large_tile_is_reduced_without_losing_a_wrong_element(tmp_path, shape):
    values = np.arange(np.prod(shape), dtype=np.int32).reshape(shape) + (1 << 30)
    expected = values.copy()
    expected.flat[-7] += 1
    page = simt.report(run_with_tile(tmp_path, values, "i32"), against={"c": expected})
    (tile,) = content(page)["tiles"]
    flags = np.frombuffer(base64.b64decode(tile["flags"]), np.uint8)
    indices = np.frombuffer(base64.b64decode(tile["indices"]), np.uint32)
    assert indices[flags != 0].tolist() == [values.size - 7]
    assert (np.frombuffer(base64.b64decode(tile["got"]["bytes"])) == values.flat[indices]).all()
    assert len(page) < 3 << 20


def test_a_file_that_the_elf_names_is_never_opened(tmp_path):
    (tmp_path / "private.txt").write_text("not for the report\n" * 9)
    run = run_body(tmp_path, f'#line 1 "{tmp_path / "private.txt"}"\nnop')
    assert run.profile.lines[0].name.startswith("private.txt:")
    assert "not for the report" not in simt.report(run)


def test_the_command_replaces_only_its_own_page(tmp_path):
    folder, page = tmp_path / "run", tmp_path / "run" / "report.html"

    def report(*options):
        return CliRunner().invoke(main, ["report", str(folder), *options]).exit_code

    run = run_body(tmp_path, NESTED, out=folder)
    assert (report(), report()) == (0, 0)
    assert content(page.read_text())["cycles"] == run.cycles
    run_body(tmp_path, "nop", out=folder)
    assert not page.exists()
    page.write_text("mine")
    run_body(tmp_path, "nop", out=folder)
    assert (report(), report("-o", str(folder / "run.json")), report("-o", str(tmp_path / "a.html"))) == (
        2,
        2,
        0,
    )
    assert page.read_text() == "mine"


def test_a_traced_run_is_known_from_its_folder(tmp_path):
    run_body(tmp_path, NESTED, trace=True, out=tmp_path / "run")
    assert content(simt.report(tmp_path / "run"))["profile"]["timeline"]["isTraced"]


def test_a_block_shows_its_largest_error(tmp_path):
    values = np.ones((512, 512), np.float32)
    expected = values.copy()
    expected[0, :2] = 2, 9
    (tile,) = content(simt.report(run_with_tile(tmp_path, values), against={"c": expected}))["tiles"]
    assert np.frombuffer(base64.b64decode(tile["indices"]), np.uint32)[0] == 1
