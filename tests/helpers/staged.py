"""Small assembly programs with stages, run through the public API."""

import simt

NESTED = """
    li s0, 3
outer_start_0:
    addi a0, a0, 1
inner_start_1:
    jal helper
inner_finish_2:
    addi s0, s0, -1
    bnez s0, outer_start_0
outer_end_3:
tail_start_4:
    jal helper
tail_end_5:
    tmc zero
helper:
    mul a1, a0, a0
    add a1, a1, a1
    ret
"""


def run_body(folder, body, *, name="kernel.S", cores=1, **options):
    """`body` follows `_start`, with no start-up code, and is followed by `tmc zero`."""
    source = folder / name
    source.write_text(f"#include <simt/encoding.h>\n.globl _start\n_start:\n{body}\ntmc zero\n")
    return simt.run(source, settings={"cores": cores}, **options)


def run_with_tile(folder, values, dtype="f32", body=NESTED, **options):
    """The tile is `c`, at 0xc0000000, and starts with `values`."""
    dumps = {"c": f"0xc0000000:{dtype}:{'x'.join(map(str, values.shape))}"}
    return run_body(folder, body, loads={f"0xc0000000:{dtype}": values}, dumps=dumps, **options)
