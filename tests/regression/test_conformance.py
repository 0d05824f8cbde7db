"""How the GEMM suite judges, shown with a stand-in for the prebuilt program."""

import simt

NAME = "kernel.radiance.tcore.fp16.m{0}n{0}k{0}.bm128bn64bk128.nodma.elf"
# A(1, 3) = 2 and B(3, 2) = 4, so C(1, 2) is 8.
STAND_IN = """#include <stdint.h>
int main() {
  ((uint16_t *)0xa0000000)[2 * (SIZE + 1) + 1] = 0x4000;
  ((uint16_t *)0xa1000000)[2 * (SIZE + 2) + 1] = 0x4400;
  for (int i = 0; i < SIZE * SIZE; i++) ((volatile float *)0xc0000000)[i] = 0;
  ((volatile float *)0xc0000000)[PLACE] = 8;
  return 0;
}
"""


def judged(folder, size, place):
    (folder / "gemm.c").write_text(STAND_IN)
    simt.build(folder / "gemm.c", defines={"SIZE": size, "PLACE": place}, out=folder / NAME.format(size))
    return simt.conformance(folder, functional=True)


def test_a_true_product_passes_in_each_rounding(tmp_path):
    first, second = judged(tmp_path, 512, 512 + 2)
    assert (first.status, second.status) == ("pass", "pass")
    assert first.test != second.test


def test_a_transposed_product_fails(tmp_path):
    assert all("'c': 2 of 65,536 wrong" in verdict.reason for verdict in judged(tmp_path, 256, 2 * 256 + 1))


def test_the_published_corner_must_be_met_exactly(tmp_path):
    reasons = [verdict.reason for verdict in judged(tmp_path, 256, 256 + 2)]
    assert reasons == ["C[0][0] is 0.0, not 1.8299942", "C[0][0] is 0.0, not 1.8299809"]


def test_a_source_is_held_to_the_expected_file_beside_it(tmp_path):
    (folder := tmp_path / "swiglu").mkdir()
    (folder / "kernel.cpp").write_text('#include "data"\nint main() {}')
    assert [each[1:3] for each in simt.conformance(tmp_path)] == [("swiglu/kernel", "skip")]
    (folder / "data").write_text("unsigned short C_raw[] = {0x4000, 0x3f80};")  # 2 and 1
    for second, reason in (("0x3f81", ""), ("0x3f90", "C_raw: 1 of 2 wrong, from element 1")):
        (folder / "expected").write_text(f"const uint16_t expected_swiglu_raw[] = {{0x4000,\n{second},}};")
        assert [each.reason for each in simt.conformance(tmp_path, functional=True)] == [reason]
