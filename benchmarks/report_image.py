"""Rewrites docs/images/report.png: the top of the report on a kernel with an off-by-one. Needs Chromium."""

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

from playwright.sync_api import sync_playwright

import simt

ROOT = Path(__file__).resolve().parents[1]
RIGHT, PLANTED = "UNROLLED(i, 2 * QUARTERS) max", "UNROLLED(i, 2 * QUARTERS - 1) max"
WIDTH = 1280


def planted_run() -> simt.Run:
    with TemporaryDirectory() as folder:
        kernels = shutil.copytree(ROOT / "kernels" / "attention", Path(folder, "attention"))
        source = kernels / "flash_attention_cpp.cpp"
        source.write_text(source.read_text().replace(RIGHT, PLANTED))
        run = simt.run(source.with_suffix(".py"), params={"seqlen": 128})
    assert run.status == "mismatch"
    return run


def main() -> None:
    with sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": WIDTH, "height": 2000})
        page.set_content(simt.report(planted_run()))
        page.get_by_role("option", name="p_first").click()
        last = page.locator("#timeline").bounding_box()
        clip = {"x": 0, "y": 0, "width": WIDTH, "height": last["y"] + last["height"] + 10}
        page.screenshot(path=ROOT / "docs" / "images" / "report.png", clip=clip)


if __name__ == "__main__":
    main()
