import subprocess
import sys

import pytest

SOURCE = """\
int table[4] = {1, 2, 3, 4};
int zeros[100];
namespace tiles { volatile int count; }
__attribute__((always_inline)) static inline void inner(int x) {
  tiles::count = x ^ 0x123;
}
__attribute__((always_inline)) static inline void outer(int x) {
  inner(x + 7);
}
__attribute__((noinline)) void work(int x) {
  asm volatile("nop\\nphase_two: nop");
  outer(x);
}
extern "C" void _start() { for (;;) work(table[zeros[1]]); }
"""
CLANG = "clang --target=riscv32-unknown-elf -march=rv32imf -O2 -fno-exceptions"
SCRIPT = "SECTIONS { . = 0x80000000; .text : { *(.text*) } . = 0x80001000; .data : { *(.data*) } }"


@pytest.fixture(scope="session", params=[4, 5], ids=["dwarf4", "dwarf5"])
def elf_path(request, tmp_path_factory):
    """A small C++ program, built by clang and lld alone."""
    folder = tmp_path_factory.mktemp("program")
    (folder / "tiny.cpp").write_text(SOURCE)
    (folder / "tiny.ld").write_text(SCRIPT)
    for command in (
        f"{CLANG} -gdwarf-{request.param} -c tiny.cpp",
        "ld.lld -T tiny.ld --nmagic tiny.o -o tiny.elf",
    ):
        subprocess.run([sys.executable, "-m", "ziglang", *command.split()], cwd=folder, check=True)
    return folder / "tiny.elf"
