"""Breakpoints' conditions, which GDB sends as bytecode ("Agent Expressions" in its manual).

GDB would try a condition on the one lane that it sees. Here it can be tried on each.
"""

import operator
from collections.abc import Callable

_MAX_STEPS = 10_000


def _signed(value: int, bits: int = 64) -> int:
    sign = 1 << bits - 1
    return (value + sign) % (2 * sign) - sign


def _quotient(a: int, b: int) -> int:
    a, b = _signed(a), _signed(b)
    return abs(a) // abs(b) * (-1 if (a < 0) != (b < 0) else 1)


_BINARY: dict[int, Callable[[int, int], int]] = {
    0x02: operator.add,
    0x03: operator.sub,
    0x04: operator.mul,
    0x05: _quotient,
    0x06: operator.floordiv,
    0x07: lambda a, b: a - b * _quotient(a, b),
    0x08: operator.mod,
    0x09: lambda a, b: a << min(b, 64),
    0x0A: lambda a, b: _signed(a) >> b,
    0x0B: operator.rshift,
    0x0F: operator.and_,
    0x10: operator.or_,
    0x11: operator.xor,
    0x13: operator.eq,
    0x14: lambda a, b: _signed(a) < _signed(b),
    0x15: operator.lt,
}
_LOG_NOT, _BIT_NOT, _EXT, _IF_GOTO, _GOTO, _REG, _END = 0x0E, 0x12, 0x16, 0x20, 0x21, 0x26, 0x27
_DUP, _POP, _ZERO_EXT, _SWAP, _PICK, _ROT = 0x28, 0x29, 0x2A, 0x2B, 0x32, 0x33
_REF_BYTES = {0x17: 1, 0x18: 2, 0x19: 4, 0x1A: 8}
_CONST_BYTES = {0x22: 1, 0x23: 2, 0x24: 4, 0x25: 8}
_OPERAND_BYTES = {**_CONST_BYTES, _EXT: 1, _ZERO_EXT: 1, _PICK: 1, _IF_GOTO: 2, _GOTO: 2, _REG: 2}


def may_hold(code: bytes, register: Callable[[int], int], read: Callable[[int, int], bytes]) -> bool:
    """True also if it cannot be worked out, since GDB then tries it and says what is wrong."""
    stack: list[int] = []
    at = 0
    try:
        for _ in range(_MAX_STEPS):
            op = code[at]
            start, at = at + 1, at + 1 + _OPERAND_BYTES.get(op, 0)
            operand = int.from_bytes(code[start:at], "big")
            if op == _END:
                return stack.pop() != 0
            if op in (_GOTO, _IF_GOTO):
                at = operand if op == _GOTO or stack.pop() else at
            else:
                stack += [value % 2**64 for value in _results(op, operand, stack, register, read)]
    except (LookupError, ValueError, ZeroDivisionError):
        pass
    return True


def _results(
    op: int, operand: int, stack: list[int], register: Callable[[int], int], read: Callable[[int, int], bytes]
) -> list[int]:
    """Takes an operation's arguments off the stack, and gives what it puts there."""
    if op in _CONST_BYTES:
        return [operand]
    if op == _REG:
        return [register(operand)]
    if op in (_DUP, _PICK):
        return [stack[-1 - operand]]
    top = stack.pop()
    if op in _BINARY:
        return [_BINARY[op](stack.pop(), top)]
    if op in _REF_BYTES:  # GDB leaves an address sign-extended
        return [int.from_bytes(read(top % 2**32, _REF_BYTES[op]), "little")]
    if op == _EXT:
        return [_signed(top, operand)]
    if op == _SWAP:
        return [top, stack.pop()]
    if op == _ROT:
        return [top, stack.pop(-2), stack.pop()]
    return {_LOG_NOT: [int(top == 0)], _BIT_NOT: [~top], _ZERO_EXT: [top % 2**operand], _POP: []}[op]
