// Plays a script of accesses to the MX unit, from one warp.
#include <mu_intrinsics.h>
#include <mu_schedule.h>
#include <stdint.h>

enum Kind : uint32_t { END, STORE, WAIT, WINDOW, STORE_GLOBAL };
struct Step {
  uint32_t kind, address, value;
};

static void play(void *, uint32_t thread, uint32_t, uint32_t) {
  if (thread >= 16) return;
  for (auto *step = reinterpret_cast<const Step *>(0x20000000); step->kind != END; step++) {
    auto *word = reinterpret_cast<volatile __shared uint32_t *>(step->address);
    if (step->kind == WINDOW) {
      reinterpret_cast<volatile __shared uint16_t *>(word)[thread] = reinterpret_cast<uint16_t *>(step->value)[thread];
    } else if (thread == 0) {
      if (step->kind == STORE) *word = step->value;
      if (step->kind == STORE_GLOBAL) *reinterpret_cast<volatile uint32_t *>(step->address) = step->value;
      if (step->kind == WAIT)
        while (*word != 0) {}
    }
  }
}

int main() { mu_schedule(play, nullptr, 1); }
