"""A product of microscaled matrices on Muon's MX-Gemmini."""

from typing import Literal

from hosts.gemm import prepare, random_codes, random_scales, random_tables, reference

from simt.lang import In, Out, bf16, blocks, kernel, mx_matmul, shared, stage


def tile_size(size):
    return 64 if size % 128 else 128


@kernel(prepare=prepare, reference=reference, macs=lambda m, n, k: m * n * k)
def mx_gemm(
    a: In("u8[m, k]", random=lambda rng, format, m, k: random_codes(rng, format, m, k)),
    b: In("u8[k, n]", random=lambda rng, format, k, n: random_codes(rng, format, k, n)),
    a_scale: In("u8[groups, m]", random=lambda rng, k, m: random_scales(rng, k, m)),
    b_scale: In("u8[groups, n]", random=lambda rng, k, n: random_scales(rng, k, n)),
    a_tables: In(
        "u8[a_table_count, 16]", optional=True, default=lambda rng, format, m: random_tables(rng, format, m)
    ),
    b_tables: In(
        "u8[b_table_count, 16]", optional=True, default=lambda rng, format, n: random_tables(rng, format, n)
    ),
    c: Out("bf16[m, n]"),
    *,
    m: int = 128,
    n: int = 128,
    k: int = 128,
    format: Literal["fp8", "fp6", "fp4"] = "fp8",
    groups: int | None = None,
    a_table_count: int | None = None,
    b_table_count: int | None = None,
):
    """A product of fp8, fp6 or fp4 matrices with shared scales, on Muon's MX-Gemmini."""
    rows, columns, depth = tile_size(m), tile_size(n), tile_size(k)
    per_byte = 1 if format == "fp8" else 2
    total = shared((rows, columns), bf16)

    def part(number, size):
        return slice(number * size, number * size + size)

    def multiply(i, j, step, to):
        tables = None
        if format == "fp6":
            tables = a_tables[part(i, rows // 2)], b_tables[part(j, columns // 2)]
        mx_matmul(
            a[part(i, rows // per_byte), part(step, depth)],
            b[part(step, depth), part(j, columns // per_byte)],
            a_scale[part(step, depth // 32), part(i, rows)],
            b_scale[part(step, depth // 32), part(j, columns)],
            to=to,
            accumulate=step > 0,
            format=format,
            tables=tables,
        )

    for i, j in blocks(m // rows, n // columns):
        with stage("multiply"):
            for step in range(k // depth):
                multiply(i, j, step, total)
        with stage("store_c"):
            c[part(i, rows), part(j, columns)] = total
