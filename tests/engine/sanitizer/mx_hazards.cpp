// Two warps share the MX unit. The word at 0x20000000 chooses a bug; with NONE, the program is right.
#include <mu_intrinsics.h>
#include <mu_schedule.h>
#include <mxgemmini_mmio.h>
#include <radiance.h>

enum Bug : uint32_t {
  NONE, OUT_OF_STEP, WRONG_BANKS, OVERFLOW, TWO_WRITERS, LATE_SCALES, LATE_TABLES, WAIT_NOT_SHARED, TABLES_IN_USE,
  COUNT_ALONE, OPERAND_IN_USE, TWO_FEEDERS, WINDOW_UNFENCED, WINDOW_OVER_RESULT, SCALES_NOT_AWAITED, SPLIT_SET
};
constexpr uint32_t FP8 = 0, FP6 = 1, BF16 = 3;
constexpr uint32_t LOW_A = 0, HIGH_A = 0x18000, B_END = 0x20000, C = 0x8000, CODES = 0xc000, SCALES = 0x30000000;
constexpr uint32_t BLOCKS = 2, OPERAND_BYTES = BLOCKS * DIM * DIM, SCALE_BYTES = BLOCKS * 32, TABLE_BYTES = 768;

static void fill(uint32_t address, uint32_t bytes, uint32_t word) {
  for (uint32_t at = 0; at < bytes; at += 4) store_shared(address + at, 0, word);
}

static void configure(uint32_t format, uint32_t output, uint32_t depth) {
  gemmini_extended3_config_ex(WEIGHT_STATIONARY, 0, 0, 0, 1, 1, 0, 0, 0, format, format, output, format == FP6);
  gemmini_mxquant_config_mvout(rad_device_to_host_address(SCALES), BLOCKS, BLOCKS, depth, 0, 0, 1);
  gemmini_fence();
}

// In place of a barrier that a bug leaves out, the second warp is merely late: the run's timing hides the bug.
static void meet(bool is_left_out, bool is_late) {
  if (!is_left_out) mu_barrier(0, 2);
  else if (is_late)
    for (int i = 0; i < 4000; i++) __asm__ volatile("nop");
}

static void feed(uint32_t first, uint32_t end, uint32_t lane) {
  for (uint32_t at = first; at < end; at += 32)
    reinterpret_cast<volatile __shared uint16_t *>(GEMMINI_REQUANT + at)[lane] = 0x3f80 + lane;
}

static void kernel(void *, uint32_t thread, uint32_t, uint32_t) {
  const uint32_t bug = *reinterpret_cast<const uint32_t *>(0x20000000), lane = thread % 16;
  const bool is_sender = thread < 16, sends = thread == 0, helps = thread == 16;
  const uint32_t a = bug == WRONG_BANKS ? HIGH_A : LOW_A;
  const uint32_t table_word = bug == OVERFLOW ? 0x1f : 0x0c;  // entry 0 is 28 or 1

  if (sends) {
    configure(FP6, BF16, bug == OUT_OF_STEP ? 2 : 1);
    fill(a, OPERAND_BYTES, 0);
    fill(B_END - OPERAND_BYTES, OPERAND_BYTES, 0);
    fill(GEMMINI_SF_MEM_A, SCALE_BYTES, 0x7f7f7f7f);
    fill(GEMMINI_LUT0_ADDR, TABLE_BYTES - 8, table_word);
  }
  if (helps && bug == SPLIT_SET) store_shared(GEMMINI_LUT0_ADDR, TABLE_BYTES - 8, table_word);
  meet(true, sends && bug == SPLIT_SET);
  if (sends) store_shared(GEMMINI_LUT0_ADDR, TABLE_BYTES - 4, table_word);
  meet(bug == TWO_WRITERS, !is_sender);
  if (helps) fill(GEMMINI_SF_MEM_B, SCALE_BYTES, 0x7f7f7f7f);
  if (bug == LATE_TABLES) mu_barrier(0, 2);
  if (helps && bug != LATE_SCALES) fill(GEMMINI_LUT1_ADDR, TABLE_BYTES, table_word);
  if (sends && bug == LATE_SCALES) fill(GEMMINI_LUT1_ADDR, TABLE_BYTES, table_word);
  mu_fence_smem();
  meet(bug == LATE_SCALES || bug == LATE_TABLES, is_sender);

  if (sends) {
    gemmini_loop_ws_spad(BLOCKS, BLOCKS, 1, 0, 0, 0, a / DIM, B_END / DIM, 0, C / DIM, 0, 0, 0, 0, 0, NO_ACTIVATION,
                         0, 0, 0, loop_matmul_skips(1, 1, 1, 0, 0));
    if (bug == OPERAND_IN_USE) store_shared(a, 0, 0x11);
    gemmini_fence_waitcount(0);
    if (bug == COUNT_ALONE) store_shared(CODES, 0, load32_shared(C));
    gemmini_fence();
  }
  const uint32_t idle_buffer = GEMMINI_SF_MEM_A + GEMMINI_SF_MEM_BUFFER_OFFSET;
  if (helps) fill(idle_buffer, SCALE_BYTES, 0);
  if (helps) fill(GEMMINI_SF_MEM_A + 0x1000, SCALE_BYTES, 0);  // in fp6 these addresses reach no buffer
  meet(bug == WAIT_NOT_SHARED || bug == TABLES_IN_USE, !is_sender);
  if (helps && bug != TABLES_IN_USE) fill(GEMMINI_SF_MEM_A, SCALE_BYTES, 0);
  if (helps && bug != WAIT_NOT_SHARED) fill(GEMMINI_LUT0_ADDR + TABLE_BYTES - 4, 4, 0);

  // 32 groups go through the window, half from each warp. Their codes replace part of C, or go elsewhere.
  if (sends) configure(FP8, FP8, 1);
  mu_barrier(0, 2);
  const uint32_t codes = bug == WINDOW_OVER_RESULT ? C : CODES;
  if (helps) store_shared(CODES - 4, 0, load32_shared(C));
  if (is_sender) feed(2 * codes, 2 * codes + 1024, lane);
  meet(bug == TWO_FEEDERS, !is_sender);
  if (!is_sender) feed(2 * codes + 1024, 2 * codes + 2048, lane);
  if (bug == WINDOW_UNFENCED) simt_bare_barrier(0, 2);
  else mu_barrier(0, 2);
  if (sends) {
    store_shared(CODES - 8, 0, load32_shared(codes + 1020));
    if (bug != SCALES_NOT_AWAITED) gemmini_fence();
    store_shared(CODES - 12, 0, *reinterpret_cast<volatile uint32_t *>(SCALES));
  }
}

int main() { mu_schedule(kernel, nullptr, 1); }
