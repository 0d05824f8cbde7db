"""The MX names send the words that Radiance's own build of an fp6 GEMM sends."""

import simt

SOURCE = """
#include <mu_intrinsics.h>
#include <radiance.h>
uint32_t sent[10][8], count;
static void record(uint32_t base, uint32_t offset, uint32_t word) {
  sent[count][(base + offset - 0x84000) / 4] = word;
  count += offset == 0;
}
#define store_shared record
#define store64_shared(base, at, words) (record(base, at, words), record(base, at + 4, (words) >> 32))
#include "mxgemmini_mmio.h"

int main() {
  if (vx_core_id()) return 0;
  gemmini_flush(0);
  gemmini_extended3_config_ex(WEIGHT_STATIONARY, 0, 0, ACC_SCALE_IDENTITY, 1, 1, 0, 0, 0, 1, 1, 3, 1);
  gemmini_config_ld(256);
  gemmini_extended3_config_ld(64, MVIN_SCALE_IDENTITY, 0, 1);
  gemmini_config_st(256);
  gemmini_mxquant_config_mvout(rad_device_to_host_address(0x10001060), 4, 4, 8, 1, 1, 1);
  ROCC_INSTRUCTION_RS1_RS2(XCUSTOM_ACC, 256, 64, k_LOOP_WS_CONFIG_STRIDES_AB)
  gemmini_loop_ws_spad(4, 4, 8, 0, 0, 0, BANK_ROWS, 3 * BANK_ROWS, 0, 256, 0, 0, 0, 0, 1, NO_ACTIVATION,
                       0, 0, 0, loop_matmul_skips(1, 1, 1, 0, 0));
}
"""
# The command, rs1 and rs2.
WORDS = [
    (0x0E20B07B, 0, 0),
    (0x0020B07B, 0x1D424, 1 << 48),
    (0x0020B07B, 0x100101, 256),
    (0x0020B07B, 0x100109, 64),
    (0x0020B07B, 2, 256),
    (0x3420B07B, 0x3040100910001060, 1),
    (0x1820B07B, 256, 64),
    (0x1220B07B, 0, 0x800040004),
    (0x3020B07B, 0x800, 0x1800),
    (0x1020B07B, 1, 0x10000000238),
]


def test_the_command_words(tmp_path):
    (source := tmp_path / "kernel.cpp").write_text(SOURCE)
    run = simt.run(source, config="muon", functional=True, dumps={"sent": "sent:u64:10x4"})
    assert [(word, rs1, rs2) for word, _, rs1, rs2 in run.tiles["sent"].tolist()] == WORDS
