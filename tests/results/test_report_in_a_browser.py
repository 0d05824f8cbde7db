"""The report and a notebook's outputs in Chromium: by mouse, keyboard, touch, and the pixels on screen."""

import io
import re
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest

import simt
from simt.results.tiles import TileRecord
from simt.support.arrays import dtype_of
from tests.helpers.browser import chromium
from tests.helpers.staged import NESTED, run_body, run_with_tile

MARKUP = '</script></noscript>"><img src=x onerror=alert(1)>'
RAMP = np.arange(32 * 16, dtype=np.float32).reshape(32, 16)
STORED = Path(__file__).parents[1] / "stored" / "mismatch"
STORE = (
    "sw s1, 1292(s2)  /* element [20, 3], in a line that is too long for a narrow window to show at once */"
)
WIDE, NARROW = {"width": 1280, "height": 900}, {"width": 400, "height": 800}


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture(scope="module")
def tab(browser):
    return browser.new_page(has_touch=True)


@pytest.fixture
def page(tab):
    """Any error, message or use of the network fails the test."""
    trouble = []
    listeners = {
        "pageerror": lambda error: trouble.append(error),
        "console": lambda message: trouble.append(message.text),
        "request": lambda request: request.url.startswith("file:") or trouble.append(request.url),
    }
    for event, listener in listeners.items():
        tab.on(event, listener)
    tab.set_viewport_size(WIDE)
    yield tab
    for event, listener in listeners.items():
        tab.remove_listener(event, listener)
    assert trouble == []


@pytest.fixture
def show(page, tmp_path):
    def show(html):
        file = tmp_path / f"{len(list(tmp_path.iterdir()))}.html"
        file.write_text(html)
        page.goto(file.as_uri())
        settle(page)

    return show


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """Its stage `<b>tail` is the costliest, and stores 0.5 over element [20, 3] of RAMP."""
    tail = f"""li s0, 200; li s1, 0x3f000000; li s2, 0xc0000000
        1: addi s0, s0, -1
        fadd.s f0, f0, f0; bnez s0, 1b
        {STORE}
        tail_end_5:"""
    body = re.sub(r"(tail_\w+):", r'.set "<b>\1", .', NESTED.replace("tail_end_5:", tail))
    body = body.replace("mul a1, a0, a0", f"mul a1, a0, a0  /* {MARKUP} */")
    return run_with_tile(tmp_path_factory.mktemp("kernel"), RAMP, body=body)


def settle(page):
    page.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")


def words(page, selector):
    return " ".join(page.inner_text(selector).split())


def point(element, x, y):
    """In the window, at these fractions of the element."""
    element.evaluate("element => element.scrollIntoView({block: 'center'})")
    settle(element.page)
    box = element.bounding_box()
    return box["x"] + x * box["width"], box["y"] + y * box["height"]


def pixels_of(element):
    image = pytest.importorskip("PIL.Image")
    return np.asarray(image.open(io.BytesIO(element.screenshot())).convert("RGB"), int)


def is_red(pixels):
    return pixels[..., 0] > pixels[..., 1] + 100


def ticks(page, axis):
    return [int(text.replace(",", "")) for text in page.locator(axis).first.inner_text().split()]


def has_focus(element):
    return element.evaluate("element => element === document.activeElement")


def in_tail(run):
    """The middle of the steps in which warp 0 is in that stage, as a share of the run."""
    measured = run.measurements
    steps = np.flatnonzero(measured.timeline_scopes[:, 0] == measured.scopes.index(["<b>tail"]))
    return (steps[len(steps) // 2] + 0.5) * measured.sample_cycles / run.cycles


def without_a_program(tiles):
    records = {name: replace(TileRecord.of(name, values), address=0) for name, values in tiles.items()}
    return simt.Run(kernel="k", status="ok", tile_records=records)


def test_by_mouse(page, show, run):
    findings = [{"kind": "race", "message": MARKUP}]
    show(simt.report(replace(run, kernel=MARKUP, console=MARKUP, findings=findings), against={"c": RAMP}))
    assert (words(page, ".badge"), words(page, "h1")) == ("mismatch", MARKUP)
    assert page.title().startswith("mismatch")
    assert all(MARKUP in words(page, panel) for panel in ("#findings", "#source", "#console"))
    assert page.locator("img").count() == 0

    difference = page.locator("#tiles .plot").nth(2)
    page.mouse.move(*point(difference, 3.5 / 16, 20.5 / 32))
    assert words(page, "#tip") == "c[20, 3] wrong got 0.5 expected 323 difference -323"
    page.mouse.click(*point(difference, 9.5 / 16, 2.5 / 32))
    assert words(page, "#tiles .readout").startswith(
        "c[2, 9] got 41 expected 41 difference 0 Loaded by the host"
    )
    page.keyboard.down("Control")
    page.mouse.wheel(0, -100)
    page.keyboard.up("Control")
    settle(page)
    assert (ticks(page, "#tiles .down")[0], ticks(page, "#tiles .down")[-1]) == (2, 16)
    page.mouse.move(*point(difference, 0.5, 0.75))
    page.mouse.down()
    page.mouse.move(*point(difference, 0.5, 0.25))
    page.mouse.up()
    assert ticks(page, "#tiles .down")[0] == 10
    assert words(page, "#tiles .readout").startswith("c[2, 9]")

    page.get_by_role("button", name="Next failure").click()
    write = run.last_write("c", (20, 3))
    assert f"in cycle {write.cycle:,} by core 0, warp 0, lane 0, at PC {write.pc:#x}" in words(
        page, "#tiles .readout"
    )
    assert page.inner_text("#tiles .line.chosen code").strip() == STORE
    page.locator("#tiles .excerpt .link").click()
    entry = next(line for line in run.profile.lines if line.text == STORE)
    assert words(page, "#source [aria-selected=true]").startswith(f"{entry.cycles:,} ")
    assert page.inner_text("#source [aria-selected=true] code").strip() == STORE

    timeline = page.locator("#timeline .plot")
    place = point(timeline, in_tail(run), 95 / timeline.bounding_box()["height"])
    page.mouse.move(*place)
    assert "core 0, warp 0" in words(page, "#tip") and "in <b>tail" in words(page, "#tip")
    whole = ticks(page, "#timeline .axis")
    page.mouse.dblclick(*place)
    closer = ticks(page, "#timeline .axis")
    assert 0 < closer[0] < in_tail(run) * run.cycles < closer[-1] < whole[-1]
    page.locator("#timeline").get_by_role("button", name="Fit").click()
    assert ticks(page, "#timeline .axis") == whole

    assert "<b>tail" in words(page, "#stages [aria-expanded=true]")
    assert "fadd.s" in page.locator("#stages .hot code").first.inner_text()
    page.locator("#stages .entry", has_text="inner").click()
    assert MARKUP in page.locator("#stages .hot").first.inner_text()


def test_the_roofline_puts_the_run_where_its_axes_say(page, show, run):
    show(simt.report(run))
    labels = page.locator("#roofline svg text").evaluate_all(
        "all => all.map(text => [text.textContent, +text.getAttribute('x'), +text.getAttribute('y')])"
    )
    numbers = [(np.log10(float(text)), x, y) for text, x, y in labels if re.fullmatch(r"[\d.e+-]+", text)]
    bottom = max(y for _, _, y in numbers)
    across = np.polyfit(*zip(*((x, value) for value, x, y in numbers if y == bottom), strict=True), 1)
    up = np.polyfit(*zip(*((y - 4, value) for value, _, y in numbers if y != bottom), strict=True), 1)
    dot, roofline = page.locator("#roofline circle"), run.profile.roofline
    assert 10 ** np.polyval(across, float(dot.get_attribute("cx"))) == pytest.approx(
        200 / roofline.memory[0].amount
    )
    assert 10 ** np.polyval(up, float(dot.get_attribute("cy"))) == pytest.approx(200 / run.cycles)
    assert str(roofline) in words(page, "#roofline")


def test_by_keyboard_alone(page, show, run):
    tiles = {**run.tile_records, "other": replace(run.tile_records["c"], name="other")}
    show(simt.report(replace(run, tile_records=tiles), against={"c": RAMP}))

    def tab_to(element):
        for _ in range(60):
            page.keyboard.press("Tab")
            if has_focus(element):
                return element
        pytest.fail(f"Tab does not reach {element}")

    def press(element, *keys):
        for key in keys:
            page.keyboard.press(key)
        assert has_focus(element)

    names = page.locator(".names [role=option]")
    tab_to(names.first)
    press(names.last, "ArrowDown")
    assert words(page, "#tiles .readout").startswith("other[0, 0]")
    press(names.first, "Home")
    heat_map = tab_to(page.locator("#tiles .plot").first)
    press(heat_map, "ArrowRight", "ArrowUp", "ArrowUp")
    assert words(page, "#tiles .readout").startswith("c[18, 4] got 292 expected 292")
    press(heat_map, "End", "+", "+")
    assert words(page, "#tiles .readout").startswith("c[18, 15] got 303")
    assert ticks(page, "#tiles .axis")[0] == 8
    press(heat_map, "0", "n")
    link = tab_to(page.locator("#tiles .readout .link").first)
    press(page.locator("#source [aria-selected=true]", has_text="1292(s2)"), "Enter")
    press(page.locator("#source [aria-selected=true]", has_text="fadd.s"), "ArrowUp")
    assert "400 issued" in words(page, "#source .readout")
    press(link, "Shift+Tab", "Shift+Tab", "Enter")

    press(tab_to(page.get_by_role("button", name="Main cause")), "Enter")
    timeline = tab_to(page.locator("#timeline .plot"))
    press(timeline, "ArrowDown", "+")
    assert re.match(
        r"core 0, warp 0 cycles [\d,]+ to [\d,]+ in <b>tail \w+ \d+%", words(page, "#timeline .readout")
    )
    press(timeline, "End")
    assert f"to {run.cycles:,}" in words(page, "#timeline .readout")
    press(tab_to(page.locator("#stages .opener").first), "Enter")
    assert "issuing an instruction" in page.locator("#stages .detail").first.inner_text()
    press(tab_to(page.get_by_role("button", name="Instructions")), "Space")
    press(tab_to(page.locator("#hot .more")), "Enter")
    assert "add a1, a1, a1" in words(page, "#hot")


def test_by_touch_in_a_narrow_window_with_many_tiles(page, show, run):
    tiles = {f"t{number}": replace(run.tile_records["c"], name=f"t{number}") for number in range(69)}
    page.set_viewport_size(NARROW)
    reference = dict.fromkeys(tiles, run.tiles["c"]) | {"t61": RAMP}
    show(simt.report(replace(run, tile_records=tiles), against=reference))
    names, failing = (page.locator(each).bounding_box() for each in (".names", ".names [aria-selected=true]"))
    assert words(page, ".names [aria-selected=true]") == "\u2717 t61"
    assert (
        names["y"] <= failing["y"] <= min(names["y"] + names["height"], NARROW["height"]) - failing["height"]
    )

    for axis in page.locator(".axis:not(.down)").all():
        edges = axis.evaluate("axis => [...axis.children].map(tick => tick.getBoundingClientRect().toJSON())")
        assert len(edges) > 1 and all(a["right"] <= b["left"] for a, b in pairwise(edges))
    cut = """all => all.filter(each => each.getBoundingClientRect().right > innerWidth
        || (each.matches('code, pre, td, .listing') && each.scrollWidth > each.clientWidth + 1))"""
    assert page.locator("main *").evaluate_all(f"all => ({cut})(all).map(each => each.outerHTML)") == []
    assert "waiting for" in words(page, "#stalls")

    difference = page.locator("#tiles .plot").nth(2)
    page.touchscreen.tap(*point(difference, 9.5 / 16, 2.5 / 32))
    assert words(page, "#tiles .readout").startswith("t61[2, 9] got 41")
    x, y = point(difference, 0.5, 0.5)
    fingers = page.context.new_cdp_session(page)
    for kind, reach in ("touchStart", 20), ("touchMove", 40), ("touchMove", 80), ("touchEnd", 0):
        points = [{"x": x + side * reach, "y": y, "id": side + 1} for side in (-1, 1) if reach]
        fingers.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
    settle(page)
    assert np.ptp(ticks(page, "#tiles .down")) <= 8
    timeline = page.locator("#timeline .plot")
    page.touchscreen.tap(*point(timeline, in_tail(run), 95 / timeline.bounding_box()["height"]))
    assert "in <b>tail" in words(page, "#timeline .readout")
    page.locator("#stages .entry").first.tap()
    assert "issuing an instruction" in page.locator("#stages .detail").first.inner_text()


@pytest.mark.parametrize(
    ("dtype", "shape", "index", "got", "want", "window"),
    [
        ("f32", (1, 128, 4, 64), (0, 40, 0, 13), 0.1, 9, WIDE),
        ("i64", (1024, 8), (1023, 7), 2**53 + 1, 2**53, WIDE),
        ("u64", (3, 1000), (1, 0), 2**64 - 1, 1, NARROW),
        ("i32", (600, 600), (301, 77), 2**30 + 1, 2**30, NARROW),
    ],
)
def test_a_lone_wrong_element_is_seen_and_pointed_at(page, show, dtype, shape, index, got, want, window):
    values, expected = np.ones((2, *shape), dtype_of(dtype))
    values[index], expected[index] = got, want
    page.set_viewport_size(window)
    show(simt.report(without_a_program({"c": values}), against={"c": expected}))
    difference = page.locator("#tiles .plot").nth(2)
    pixels = pixels_of(difference)
    reds = np.argwhere(is_red(pixels))
    cell = np.divmod(np.ravel_multi_index(index, shape), shape[-1])
    place = (np.array(cell) + 0.5) / (values.size // shape[-1], shape[-1]) * pixels.shape[:2]
    assert len(reds) >= 20
    assert (np.abs(reds - place) < (14, 21)).all()
    page.mouse.move(*point(difference, *(reds.mean(axis=0) / pixels.shape[:2])[::-1]))
    assert words(page, "#tip") == f"c{list(index)} wrong got {got} expected {want} difference {got - want}"

    difference.focus()
    page.keyboard.type("++++++++")
    assert 1 / 50 < is_red(pixels_of(difference)).mean() < 1 / 3
    page.keyboard.press("ArrowUp")
    above = np.unravel_index(np.ravel_multi_index(index, shape) - shape[-1], shape)
    assert (
        words(page, "#tiles .readout .title") == f"c{[int(at) for at in above]} got 1 expected 1 difference 0"
    )


def test_what_differs_has_colours_that_differ(page, show, tmp_path):
    values = np.float32([[0, 0, 0, 0]] * 3 + [[np.nan, np.inf, -np.inf, 1]])
    graded = values + np.float32([[0] * 4, [0] * 4, [1, 10, 100, 0], [0] * 4])
    stages = "\n".join(f"s{n}_start_{n}: nop\ns{n}_end_{n}: nop" for n in range(30))
    show(simt.report(run_with_tile(tmp_path, values, body=stages), against={"c": graded}))

    def colours(plot, row):
        pixels = pixels_of(page.locator("#tiles .plot").nth(plot))
        return pixels[len(pixels) * (4 * row + 1) // 16, [len(pixels) * (2 * at + 1) // 8 for at in range(4)]]

    special = colours(0, 3)
    assert (np.abs(special[:, None] - special).sum(axis=2) + 999 * np.eye(4) > 120).all()
    assert words(page, "#tiles .legend") == "NaN Infinity -Infinity"
    assert ticks(page, "#tiles .axis") == ticks(page, "#tiles .down") == [0, 1, 2, 3]
    small, middling, large, _ = colours(2, 2).sum(axis=1)
    assert small > middling > large
    swatches = page.locator("#stages .swatch").evaluate_all("all => all.map(each => each.style.background)")
    assert len(set(swatches)) == len(swatches) >= 30


def test_runs_of_every_kind(page, show, run, tmp_path):
    show(simt.report(STORED))
    for name in page.locator(".names [role=option]").all():
        name.click()
        assert page.locator("#tiles canvas").count() in (1, 3)
    assert "Run the kernel again" in words(page, "#timeline")

    body = f"li s2, 0xc0000000\n{STORE}"
    run_with_tile(tmp_path, RAMP, body=body, functional=True, out=tmp_path / "functional")
    show(simt.report(tmp_path / "functional", against={"c": RAMP}))
    assert "--functional" in words(page, "#timeline")
    assert "Last written by core 0" in words(page, "#tiles .readout")
    assert page.inner_text("#tiles .line.chosen code") == STORE

    show(simt.report(run_body(tmp_path, NESTED, jitter=0, sanitize=True, defines={"N": 4})))
    assert "--sanitize --jitter 0 -D N=4" in words(page, "#verdict")
    assert "cycle" not in words(page, "#verdict")
    assert "without --jitter" in words(page, "#timeline")

    show(
        simt.report(
            run_body(tmp_path, "nop; .word 0", cores=9, trace=True, out=tmp_path / "traced"),
            against={"missing": RAMP},
        )
    )
    assert words(page, ".badge") == "fault"
    assert "first 64 warps" in words(page, "#timeline")
    assert "Run with --trace" not in words(page, "#timeline")

    (tmp_path / "asserts.c").write_text(
        "#include <assert.h>\nvolatile int n = 3;\nint main() {\n  assert(n == 4);\n}\n"
    )
    show(simt.report(simt.run(tmp_path / "asserts.c", functional=True, settings={"cores": 1})))
    assert page.inner_text("#verdict pre").endswith("asserts.c:4: assertion failed: n == 4")
    assert words(page, "#verdict .line.chosen") == "4 assert(n == 4);"

    show(
        simt.report(
            simt.Run(kernel="k", status="ok", cycles=run.cycles, tile_records=run.tile_records),
            against={"c": RAMP},
        )
    )
    assert words(page, "#tiles .readout").endswith(f"at PC {run.last_write('c', (20, 3)).pc:#x}")

    timeless = {
        name: getattr(run.measurements, name)[:0]
        for name in ("timeline_cycles", "timeline_scopes", "timeline_work")
    }
    show(simt.report(replace(run, measurements=replace(run.measurements, **timeless))))
    assert page.locator("#timeline").count() == 0
    assert "<b>tail" in words(page, "#stages")


def test_outputs_share_a_notebook_and_need_no_script(page, show, run, browser):
    named = replace(run, kernel=MARKUP)
    row = {"kernel": "k", "n": MARKUP, "status": "ok", "cycles": 1234, "reason": None}
    sweep = simt.Sweep(rows=[row, row | {"n": 2, "status": "fault", "cycles": None, "reason": MARKUP}])
    check = simt.check(run, {"c": RAMP})
    outputs = [
        named,
        replace(run, kernel="second"),
        check,
        check.checks["c"],
        simt.compare(named, run),
        sweep,
    ]
    notebook = "".join(f"<article>{each._repr_html_()}</article>" for each in outputs)
    show(f"<!doctype html>{notebook}")
    assert page.locator("[id], style, script, link, img:not([src^='data:'])").count() == 0
    first, _, checked, single, compared, swept = page.locator("article").all_inner_texts()
    assert all(text in first for text in (MARKUP, f"{run.cycles:,}", "<b>tail", run.bottleneck))
    assert all("got 0.5, expected 323" in text for text in (checked, single))
    assert MARKUP in compared and "no tile differs" in compared
    assert f"best: n={MARKUP}, with 1,234 cycles" in swept
    reds = np.argwhere(is_red(pixels_of(page.locator("img"))))
    assert (reds.mean(axis=0) // 8).tolist() == [20, 3]
    for number, kernel in enumerate([MARKUP, "second"]):
        page.get_by_text("The whole report").nth(number).click()
        frame = page.locator("iframe").nth(number).content_frame
        assert frame.locator("h1").inner_text() == kernel
        assert frame.locator("#timeline .axis span").first.inner_text() == "0"

    with browser.new_page(java_script_enabled=False) as bare:
        bare.set_content(simt.report(named))
        assert MARKUP in bare.inner_text("body") and run.bottleneck in bare.inner_text("body")
