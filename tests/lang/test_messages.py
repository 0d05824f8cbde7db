"""`print` and `assert` of run-time values."""

import pytest

import simt
from tests.lang.kernels import HEADER_LINES, run_strictly, write_kernel


def test_print_speaks_once_unless_threads_differ(tmp_path):
    file = write_kernel(
        tmp_path,
        """
        @kernel
        def case(x: In("f32[3]"), n: In("i32[1]")):
            print("100% of", x[0], x[1], n[0], u32(n[0]), [x[0] > 1, x[0] < 1], 'é"')
            print(f"{x[2]:.2f}|{n[0]:4d}|{u8(n[0]):02x}", 7, sep="|")
            if 6 < thread_id() < 10:
                print("thread", thread_id())
        """,
    )
    lines = run_strictly(file, inputs={"x": [1.5, -2, 3.14159], "n": [-2]}).console.splitlines()
    assert [line for line in lines if "thread" not in line] == [
        '100% of 1.5 -2.0 -2 4294967294 [True, False] é"',
        "3.14|  -2|fe|7",
    ]
    assert sorted(line for line in lines if "thread" in line) == ["thread 7", "thread 8", "thread 9"]


def test_an_assert_that_no_run_time_value_decides_fails_when_compiling(tmp_path):
    text = (
        "@kernel\ndef case(*, n: int = 1):\n    for _ in blocks(2):\n        if n: assert False, 'no such n'"
    )
    with pytest.raises(simt.SimtError, match="no such n"):
        simt.run(write_kernel(tmp_path, text))


@pytest.mark.parametrize(
    ("check", "said"),
    [
        ("assert x[i] >= 0", "assertion failed: x[i] >= 0"),
        ("assert x[i] >= 0, f'x[{i}] is {x[i]}'", "x[11] is -1.0"),
        ("if x[i] < 0: assert False, 'negative'", "assertion failed: negative"),
    ],
)
def test_a_failed_assert_ends_the_run_at_its_line(tmp_path, check, said):
    file = write_kernel(
        tmp_path,
        f"""
        @kernel(reference=lambda x: x)
        def case(x: In("f32[12]"), y: Out("f32[12]")):
            for i in range(thread_id(), 12, num_threads()):
                {check}
                y[i] = x[i]
        """,
    )
    run_strictly(file, inputs={"x": [1.0] * 12})
    run, line = simt.run(file, inputs={"x": [1.0] * 11 + [-1.0]}), f"case.py:{HEADER_LINES + 4}"
    assert run.status == "fault"
    assert said in run.console and line in run.console
    with pytest.raises(AssertionError, match=f"{line}.*a failed assert"):
        run.assert_ok()
