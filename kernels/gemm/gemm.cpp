// C = A B for square fp16 matrices of size SIZE, in the style that STYLE_* picks. gemm.py packs the operands.
#include <simt.h>

#if defined(STYLE_VOLTA)
#include "volta.hpp"
using volta::gemm;
#elif defined(STYLE_AMPERE)
#include "ampere.hpp"
using ampere::gemm;
#elif defined(STYLE_HOPPER)
#include "hopper.hpp"
using hopper::gemm;
#else
#include "virgo.hpp"
#endif

int main() {
#ifdef STYLE_VIRGO
  virgo::gemm(SIZE, (const uint16_t *)A_ADDRESS, (const uint16_t *)B_ADDRESS, (uint16_t *)C_ADDRESS);
#else
  vx_spawn_tasks_cluster(NUM_CLUSTERS * block::THREADS, gemm, nullptr);
#endif
}
