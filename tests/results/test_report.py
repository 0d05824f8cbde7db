import base64
import io
import json
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

import simt
from simt.cli import main
from simt.results.tile_checks import check_own_references
from simt.support.arrays import dtype_of
from tests.helpers.browser import chromium
from tests.helpers.staged import NESTED, run_body

MARKUP = "</script><img src=x onerror=alert(1)>"
RAMP = np.arange(32 * 16, dtype=np.float32).reshape(32, 16)
STORED = Path(__file__).parents[1] / "stored" / "mismatch"


def content(page):
    return json.loads(re.search(r'id="run">(.*?)</script>', page)[1])


def marked(tile):
    """The flat indices of the elements that the page marks as wrong."""
    flags = np.frombuffer(base64.b64decode(tile["flags"]), np.uint8)
    indices = (
        np.frombuffer(base64.b64decode(tile["indices"]), np.uint32)
        if tile["indices"]
        else np.arange(flags.size)
    )
    return indices[flags >= 4].tolist()


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


def run_with_tile(folder, values, dtype="f32", body=NESTED, **options):
    shape = "x".join(map(str, values.shape))
    return run_body(
        folder,
        body,
        loads={f"0xc0000000:{dtype}": values},
        dumps={"c": f"0xc0000000:{dtype}:{shape}"},
        **options,
    )


def middle_of_a_step(run, stage):
    """Of the first in which warp 0 is in the stage, as a share of the timeline's width."""
    measured = run.measurements
    step = measured.timeline_scopes[:, 0].tolist().index(measured.scopes.index([stage]))
    start = step * measured.sample_cycles
    return (start + min(start + measured.sample_cycles, run.cycles)) / 2 / run.cycles


def test_the_page_in_a_browser(tmp_path, browser):
    outlasting_a_step = "li s0, 20\n1: addi s0, s0, -1\nbnez s0, 1b\ntail_end_5:"
    body = re.sub(r"(tail_\w+):", r'.set "<b>\1", .', NESTED.replace("tail_end_5:", outlasting_a_step))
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
        "jittered": (run_body(tmp_path, NESTED, jitter=0, sanitize=True, defines={"N": 4}), None),
        "fault": (run_body(tmp_path, "nop; .word 0", cores=9), {"missing": RAMP}),
    }
    with browser.new_page() as page:
        errors, requests = [], []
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
        assert page.title().startswith("mismatch")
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
        first_core = page.locator("#timeline .plot").nth(1)
        assert "<b>tail" in hover(first_core, middle_of_a_step(run, "<b>tail"), 0.05)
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
        visit("jittered")
        assert "--sanitize --jitter 0 -D N=4" in page.inner_text("#verdict")
        assert "cycle" not in page.inner_text("#verdict")
        assert "without --jitter" in page.inner_text("#timeline")
        visit("fault")
        assert page.inner_text(".badge") == "fault"
        assert "first 64 warps" in page.inner_text("#timeline")
        assert errors == []
        assert requests == [(tmp_path / f"{name}.html").as_uri() for name in pages]


def test_a_lone_wrong_element_is_seen_and_pointed_at(tmp_path, browser):
    image = pytest.importorskip("PIL.Image")
    cases = [  # the type, the shape, the element, and its value in the run and in the reference
        ("f32", (1, 128, 4, 64), (0, 40, 0, 13), 0.1, 9),
        ("i64", (1024, 8), (1023, 7), 2**53 + 1, 2**53),
        ("u64", (3, 1000), (1, 0), 2**64 - 1, 1),
        ("i32", (600, 600), (301, 77), 2**30 + 1, 2**30),
    ]
    with browser.new_page() as page:
        for dtype, shape, index, got, want in cases:
            values, expected = np.ones((2, *shape), dtype_of(dtype))
            values[index], expected[index] = got, want
            run = run_with_tile(tmp_path, values, dtype, functional=True)
            simt.report(run, against={"c": expected}, out=tmp_path / f"{dtype}.html")
            page.goto((tmp_path / f"{dtype}.html").as_uri())
            difference = page.locator("#tiles .plot").nth(2)
            pixels = np.asarray(image.open(io.BytesIO(difference.screenshot())), int)
            reds = np.argwhere(pixels[..., 0] > pixels[..., 1] + 100)
            cell = np.divmod(np.ravel_multi_index(index, shape), shape[-1])
            place = (np.array(cell) + 0.5) / (values.size // shape[-1], shape[-1]) * pixels.shape[:2]
            assert len(reds) >= 20
            assert (np.abs(reds - place) < (10, 20)).all()
            box = difference.bounding_box()
            y, x = reds.mean(axis=0)
            page.mouse.move(box["x"] + x, box["y"] + y)
            text = f"c{list(index)} wrong got {got} expected {want} difference {got - want}"
            assert " ".join(page.inner_text("#tip").split()) == text


def test_the_marks_are_the_elements_that_fail_the_check(tmp_path):
    expected = np.float32([[1, -1e30, 2, np.nan], [np.inf, -1e30, 3, 4]])
    values = np.float32([[777, -1.000001e30, 2.000001, np.nan], [np.inf, 0, 3, np.nan]])
    run = run_with_tile(tmp_path, values, functional=True)
    (tile,) = content(simt.report(run, against={"c": expected}))["tiles"]
    assert marked(tile) == [0, 5, 7]
    assert simt.check(run, {"c": expected}).checks["c"].wrong == 3


def test_slots_without_a_type_show_their_bits(tmp_path):
    run, reference = (
        run_body(tmp_path, f"li a0, 0xd0000000; li a1, {value}; sw a1, (a0); sw a0, 4(a0)", functional=True)
        for value in (-777, -1)
    )
    (tile,) = content(simt.report(run, against=reference))["tiles"]
    assert marked(tile) == [0]
    assert np.frombuffer(base64.b64decode(tile["got"]["bits"]), np.int32)[0] == -777


def test_a_tile_of_another_type_fails_with_no_marks(tmp_path):
    run = run_with_tile(tmp_path, RAMP.astype(np.float16), "f16", functional=True)
    page = content(simt.report(run, against=run_with_tile(tmp_path, RAMP, functional=True)))
    assert page["verdict"]["word"] == "mismatch"
    assert (page["tiles"][0]["passed"], marked(page["tiles"][0])) == (False, [])


@pytest.mark.parametrize(
    ("changes", "word"),
    [
        ({"status": "timeout"}, "timeout"),
        ({"status": "failed"}, "failed"),
        ({"status": "interrupted"}, "interrupted"),
        ({"status": "interrupted", "stopped": True}, "stopped"),
        ({"findings": [{"kind": "race", "message": "two stores"}]}, "1 finding"),
    ],
)
def test_a_run_that_fails_its_check_never_looks_like_a_pass(tmp_path, changes, word):
    good = run_with_tile(tmp_path, RAMP, functional=True)
    bad = replace(good, **changes)
    verdict = content(simt.report(bad, against=good))["verdict"]
    assert (verdict["word"], verdict["tone"], verdict["text"]) == (word, "bad", str(simt.check(bad, good)))
    assert content(simt.report(bad))["verdict"]["word"] == word
    with pytest.raises(simt.SimtError, match="cannot be a reference"):
        simt.report(good, against=bad)


def test_two_stopped_runs_that_differ_are_a_mismatch(tmp_path):
    run, same, other = (run_with_tile(tmp_path, values, stop_at="inner") for values in (RAMP, RAMP, -RAMP))
    verdicts = [content(simt.report(run, against=each))["verdict"] for each in (same, other)]
    assert [(each["word"], each["tone"]) for each in verdicts] == [("stopped", "warn"), ("mismatch", "bad")]


def test_another_reference_does_not_hide_a_failure_of_the_kernels_own(tmp_path):
    dumps = dict.fromkeys(("right", "wrong", "spare"), "0xc0000000:f32:32x16")
    run = run_body(tmp_path, "nop", loads={0xC000_0000: RAMP}, dumps=dumps, functional=True)
    expected = RAMP.copy()
    expected.flat[9] = -1
    tiles = {**run.tile_records, "wrong": replace(run.tile_records["wrong"], expected=expected)}
    run = replace(run, status="mismatch", tile_records=tiles, checks=check_own_references(tiles).checks)
    np.save(tmp_path / "right.npy", RAMP)
    page = content(simt.report(run, against=tmp_path))
    verdict = page["verdict"]
    assert (verdict["word"], verdict["tone"], verdict["reference"]) == ("mismatch", "bad", str(tmp_path))
    assert verdict["notInReference"] == ["wrong", "spare"]
    listed = [(tile["name"], tile["passed"], marked(tile)) for tile in page["tiles"]]
    assert listed == [("right", True, []), ("spare", None, []), ("wrong", False, [9])]


def test_the_last_element_is_marked_once(tmp_path):
    values = np.ones(70_001, np.float32)
    expected = np.append(values[1:], np.float32(2))
    page = simt.report(run_with_tile(tmp_path, values, functional=True), against={"c": expected})
    assert marked(content(page)["tiles"][0]) == [70_000]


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
