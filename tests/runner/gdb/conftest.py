import pytest

KERNEL = """\
#include <vx_intrinsics.h>
#include <vx_spawn.h>
int results[128], counter = 7;
__attribute__((noinline)) int scale(int value, int factor) {
  int product = value * factor;
  return product + *(volatile int *)&counter;
}
void task(int id, void *unused) {
  int scaled = scale(id, 3);
  results[id] = scaled;
  results[id + 64] = scale(scaled, 2);
}
int main(void) {
  vx_spawn_tasks(64, task, 0);
  return 0;
}
"""


@pytest.fixture(scope="session")
def kernel(tmp_path_factory):
    path = tmp_path_factory.mktemp("gdb") / "scale.c"
    path.write_text(KERNEL)
    return path
