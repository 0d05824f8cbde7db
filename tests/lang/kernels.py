"""Kernels made from text, for tests that need many small ones."""

import textwrap

import simt

HEADER = "import math\nimport numpy as np\nfrom simt.lang import *\n"
HEADER_LINES = HEADER.count("\n")


def write_kernel(folder, text):
    file = folder / "case.py"
    file.write_text(HEADER + textwrap.dedent(text).lstrip("\n"))
    return file


def run_strictly(kernel, **options):
    run = simt.run(kernel, strict=True, sanitize=True, max_cycles=5_000_000, **options)
    run.assert_ok()
    return run
