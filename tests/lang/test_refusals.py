"""What a kernel may not do is refused at its line, with a cure."""

import textwrap

import pytest

import simt
from simt.program import program_from_elf
from tests.lang.kernels import HEADER_LINES, run_strictly, write_kernel

START = """@kernel
def case(x: In("f32[8, 8]"), y: Out("f32[8, 8]"), n: Out("i32[8]")):
    t, tile = thread_id(), shared((8, 8))
"""


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("try: pass\nexcept Exception: pass  # @-1", "cannot use `try:`"),
        ("import os", "cannot use `import os`"),
        ("print(tile)", "text cannot hold a tile"),
        ("y[0, 0] = math.exp(x[0, 0])", "cannot take run-time values"),
        ("y[:] = np.exp(x)", "cannot take run-time values"),
        ("y[:] = x.sum()", "has no 'sum'"),
        ("y[:] = tille", "'tille' is not defined"),
        ("y[:] = x[0:4]", "4 x 8 does not fit one of 8 x 8"),
        ("y[:] = x[0:4] @ x[0:4]", "cannot multiply"),
        ("y[8, 0] = 1", "index 8 is outside"),
        ("y[0, 0, 0] = 1", "too many indices"),
        ("y[0, 0] = x[0.5, 0]", "cannot be an index"),
        ("x[0, 0] = 1", "is an input"),
        ("n[:] = x[0]", "cannot take an f32"),
        ("n[0] = x[0, 0] // 2", "does not apply"),
        ("n[t] = 1 << 40", "does not fit in 32 bits"),
        ("n[0] = [1, 2][t]", "cannot be indexed by a run-time value"),
        ("a = [1, 2]\nb = a\nb[0] = 5", "another name"),
        ("a = b = [1, 2]\nb += [3]", "another name"),
        ("a = [[0] * 2] * 2\na[0][0] = 5", "another name"),
        ("a = [[1], [2]]\nfor row in a: row[0] = 5", "another name"),
        ("a, b = [1], [2]\nif t: b = a\na[0] = 5", "another name"),
        ("a, b = [1], [2]\nif t: b = a\nb[0] = 5", "another name"),
        ("a, b = [1], [2]\nfor i in range(3): a[0] = i; b = a", "another name"),
        ("def put(a): b = a; b[0] = 5\nput([1])  # @-1", "another name"),
        ("def grow(a): a += [5]\ngrow([1])  # @-1", "another name"),
        ("n[0] = (t > 0) is True", "cannot compare run-time"),
        ("n[-1 - t] = 0", "index is negative"),
        ("shared(t)", "known only at run time"),
        ("y[0 : n[0]] = 0", "shape must be known"),
        ("y[:] = x + t", "differs between them"),
        ("y[t] = 0", "differs between them"),
        ("y[t, 0:8] = x[0]", "differs between them"),
        ("if x > 0: pass", "neither true nor false"),
        ("if t: barrier()", "needs every thread"),
        ("if warp_id(): y[:] = x", "needs every thread"),
        ("if t: warp_sum(t)", "needs every lane"),
        ("if t: a = 1\nn[0] = a", "only one side"),
        ("for i in range(3): a = 1\nn[0] = a", "inside a run-time loop"),
        ("for i in range(3): tile = tile + 1", "one of several tiles"),
        ("for i in range(3): return", "cannot return"),
        ("for i in blocks(3): break", "cannot `break`"),
        ("doubled = tile * 2\ntile[:] = x\ny[:] = doubled", "before 'tile' changed"),
        ("doubled = tile * 2\nfor i in range(2): tile[:] = doubled", "before 'tile' changed"),
        ("big = shared((128, 128))", r"needs 64.25 KiB \(big 64, tile 0.25\)"),
        ("with warp_group(0, 3): pass", "cannot be a group"),
        ("def again(a): return again(a)\nagain(t)  # @-1", "nest too deeply"),
        ("assert x.shape[0] == 4, 'x needs four rows'", "x needs four rows"),
        ("with stage('a); evil('): pass", "cannot name a stage"),
        ("debug_tile('../x\"', x)", "cannot name a tile"),
        ("online_softmax(tile, shared(4), shared(8))", "does not fit"),
    ],
)
def test_a_mistake_is_refused_at_its_line(tmp_path, body, cause):
    file = write_kernel(tmp_path, START + textwrap.indent(body, "    "))
    with pytest.raises(simt.SimtError, match=cause) as caught:
        simt.build(file)
    line = HEADER_LINES + START.count("\n") + 1 + body.count("\n") - ("# @-1" in body)
    assert caught.value.place.startswith(f"{file}:{line}:") and caught.value.cure


def test_no_name_or_path_can_break_the_cpp(tmp_path):
    folder = tmp_path / 'a "b\\ ??/ é'.replace("/", "")
    folder.mkdir()
    text = """
        @kernel(reference=lambda main: main + 1)
        def case(main: In("f32[8]"), é: Out("f32[8]")):
            double = thread = w = values = shared(8)  # ends a comment */ \\
            double[:] = main
            NUM_THREADS = thread_id() + 1
            if NUM_THREADS <= 8:
                é[NUM_THREADS - 1] = values[NUM_THREADS - 1] + 1
    """
    assert run_strictly(write_kernel(folder, text.replace("é", "void"))).checks["void"]


def test_arrays_are_sized_symbols_and_the_profile_has_python_lines():
    program = program_from_elf(simt.build("softmax"), "softmax")
    assert program.symbols["x"].size == 64 * 64 * 4 and program.symbols["tile"].address == 0xFF000000
    hottest = simt.run("softmax").profile.lines[0]
    assert hottest.name.startswith("softmax.py:") and "tile" in hottest.text
