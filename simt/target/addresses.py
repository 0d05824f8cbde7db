"""The addresses and sizes that every machine shares. Compiled engine code reads them, so import nothing."""

ADDRESS_SPACE = 1 << 32
ADDRESS_MASK = ADDRESS_SPACE - 1

ARGS_BASE = 0x9FFF_0000
ARRAYS_BASE = 0xA000_0000  # operands, and a Python kernel's arrays, which may reach DEBUG_BASE

SLOT_BYTES = 1 << 24  # a debug slot holds one dump
WINDOW_SLOTS = 16
DEBUG_BASE = 0xD000_0000  # a window of slots for matrices, then one for vectors
DEBUG_VECTORS_BASE = DEBUG_BASE + WINDOW_SLOTS * SLOT_BYTES
DEBUG_END = DEBUG_VECTORS_BASE + WINDOW_SLOTS * SLOT_BYTES

STACK_STRIDE = 8208  # the bytes of each thread's stack

SHARED_BASE = 0xFF00_0000
PRINT_BUFFER_BYTES = 512  # for each core, straight after shared memory
GEMMINI_OFFSET = 0x3000  # of the first unit's registers, from the end of shared memory
GEMMINI_BYTES = 0x100
CONSOLE_SLOTS = 64  # one byte each, straight after shared memory's window
