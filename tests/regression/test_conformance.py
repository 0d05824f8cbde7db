"""How the suites judge, shown with stand-ins for their programs."""

from types import SimpleNamespace

import numpy as np

import simt
from simt.regression.mx_attention import AttentionCase
from tests.helpers.muon_programs import elf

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


def test_an_mx_gemm_is_held_to_the_header_that_it_includes(tmp_path):
    (folder := tmp_path / "kernels/gemm_mxgemmini").mkdir(parents=True)
    (tmp_path / "lib/mxgemm").mkdir(parents=True)
    source = '#include <stdint.h>\n#include "c.h"\nint main() { *(volatile int *)0x40000000 = 0x20001; }'
    for tile in ("tk128", "tk256"):
        (folder / f"mxgemm.fp8.{tile}.fullout.cpp").write_text(source)
    for second, status in ((2, "pass"), (3, "fail")):
        (folder / "c.h").write_text(f"const uint16_t C_out_bf16[4 / 2][1] = {{{{1}}, {{{second}}}}};")
        assert [each.status for each in simt.conformance(tmp_path, functional=True)] == [status, "skip"]


def test_a_golden_tensor_with_no_program_is_explained(tmp_path):
    for folder in ("fused", "golden-tensors"):
        (tmp_path / folder).mkdir()
    (tmp_path / "fused/requant.soc.elf").write_bytes(elf("fence"))
    (tmp_path / "golden-tensors/C_out.mxgemm.fp8.m128n128k128.fp8out.bin").touch()
    assert "the program is not" in simt.conformance(tmp_path, functional=True)[-1].reason


def test_attention_is_given_our_inputs_and_fails_with_no_output(tmp_path):
    (folder := tmp_path / "flash_attention_mx_stable/include").mkdir(parents=True)
    (folder / "fa_data.h").write_text("#ifndef FA_DATA_H\n#error their data\n#endif")
    source = '#include "include/fa_data.h"\nstatic_assert(sizeof V_in == 256 * FA_D); int main() {}'
    (folder.parent / "kernel.cpp").write_text(source)
    (verdict,) = simt.conformance(tmp_path, functional=True)
    assert verdict[2:] == ("fail", "O is 100.0% from float64, which is over 20%")


def test_attention_reports_the_cycles_of_its_steady_tiles():
    case = AttentionCase(head_size=32, keys=32, block=32, marks=1, published_cycles=1000)
    tiles = {"o": case.reference() * 1.05, "marks": np.uint32([[0, 9000, 20000, 21100, 22200, 23300]]).T}
    expected = "O is 5.0% from float64; a tile takes 1,100 cycles, and 1,000 on its authors' RTL (+10.0%)"
    assert case.judge(SimpleNamespace(tiles=tiles), is_timed=True) == (True, expected)
