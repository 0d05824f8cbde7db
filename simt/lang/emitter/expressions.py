"""Values as C++ expressions.

clang knows nothing of lanes, and turns arithmetic on a value that it knows to be one of two into a branch.
It also folds constants by IEEE's rules and C's, which are not the machine's. `opaque` hides values from it.
"""

import math
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from simt.lang.emitter.bf16 import bf16_bits, bf16_call
from simt.lang.emitter.lines import CppWriter
from simt.lang.ir.arithmetic import COMPARISONS, on_device, select
from simt.lang.ir.buffers import Buffer, BufferRole, source_of
from simt.lang.ir.folding import single
from simt.lang.ir.kernel import KernelIr
from simt.lang.ir.values import (
    INT_MIN,
    LOADS,
    Atom,
    NumberKind,
    Operator,
    Scalar,
    Spread,
    Value,
    bounds,
    spread_of,
    word,
)

_LONGEST = 70  # characters; a longer expression gets a name, so that reuse cannot double it
_SYMBOLS = {
    Operator.ADD: "+",
    Operator.SUB: "-",
    Operator.MUL: "*",
    Operator.AND_: "&",
    Operator.OR_: "|",
    Operator.XOR: "^",
    Operator.LSHIFT: "<<",
    Operator.RSHIFT: ">>",
    Operator.LT: "<",
    Operator.LE: "<=",
    Operator.GT: ">",
    Operator.GE: ">=",
    Operator.EQ: "==",
    Operator.NE: "!=",
}
_FLOAT_FUNCTIONS = {
    Operator.TRUEDIV: "simt::divide",
    Operator.SQRT: "simt::root",
    Operator.RSQRT: "simt::inverse_root",
    Operator.NEG: "-",
    Operator.ABS: "__builtin_fabsf",
    Operator.MIN: "__builtin_fminf",
    Operator.MAX: "__builtin_fmaxf",
    Operator.FMA: "__builtin_fmaf",
    Operator.POW: "simt_powf",
    Operator.EXP: "simt_expf",
    Operator.EXP2: "simt_exp2f",
    Operator.FAST_EXP2: "simt::fast_exp2",
    Operator.LOG: "simt_logf",
    Operator.SIN: "simt_sinf",
    Operator.COS: "simt_cosf",
    Operator.LOG2: "simt::binary_log",
    Operator.TANH: "simt::hyperbolic_tangent",
    Operator.ERF: "simt_erff",
    Operator.FLOOR: "simt_floorf",
    Operator.CEIL: "simt_ceilf",
    Operator.FROM_BITS: "simt::from_bits",
    Operator.SELECT: "simt::select",
    Operator.CONVERT: "float",
    Operator.FRESH: "simt::fresh",
    Operator.DECODE: "simt_{}_to_float",
}
_INTEGER_FUNCTIONS = {
    Operator.MIN: "simt_min",
    Operator.MAX: "simt_max",
    Operator.FLOORDIV: "simt::floor_divide",
    Operator.UNSIGNED_DIV: "simt::divide_unsigned",
    Operator.TO_BITS: "simt::to_bits",
    Operator.SELECT: "simt::select",
    Operator.CONVERT: "simt::truncate",
    Operator.ENCODE: "simt_float_to_{}",
    Operator.FRESH: "simt::fresh",
}


def c_type(kind: NumberKind) -> str:
    return "float" if kind == "f32" else "int"


def _literal(value: float) -> str:
    if isinstance(value, int):
        value = word(value)
        return "(-2147483647 - 1)" if value == INT_MIN else f"({value})" if value < 0 else str(value)
    digits = str(np.float32(single(abs(value))))
    text = {"nan": '__builtin_nanf("")', "inf": "__builtin_inff()"}.get(digits, f"{digits}f")
    return f"(-{text})" if math.copysign(1, value) < 0 else text


class Expressions:
    """Writes out whatever an expression needs computed first."""

    def __init__(self, kernel: KernelIr, page: CppWriter) -> None:
        self._kernel, self._page, self._core = kernel, page, kernel.block.core
        self.arrays = {buffer: page.new_name(buffer.name) for buffer in kernel.buffers}

    def text(self, value: Value) -> str:
        """It can stand beside any operator."""
        value = on_device(value)
        if not isinstance(value, Scalar):
            return _literal(value)
        return self._atom(value.atom) if value.atom else f"({self.bare(value)})"

    def bare(self, value: Value) -> str:
        """For where no operator is near."""
        value = on_device(value)
        if not isinstance(value, Scalar):
            return _literal(value)
        terms = [
            self._atom(atom) + (f" * {_literal(scale)}" if scale != 1 else "") for atom, scale in value.terms
        ]
        return " + ".join(terms + [_literal(value.constant)] * bool(value.constant))

    def test(self, condition: Value) -> str:
        """For a branch or a loop, which hides it from clang by itself where lanes may differ."""
        atom = condition.atom if isinstance(condition, Scalar) else None
        if not atom or atom.operator not in COMPARISONS or atom in self._page.names:
            return self.bare(condition)
        return f" {_SYMBOLS[atom.operator]} ".join(map(self.text, atom.operands))

    def compute(self, value: Value) -> None:
        if isinstance(value, Scalar):
            for atom, _ in value.terms:
                text = self._atom(atom)
                if atom.operands and atom.operator is not Operator.ASSUMED and atom not in self._page.names:
                    self._define(atom, "value", text)

    def element(self, buffer: Buffer, offset: Value, base: str = "") -> str:
        """As an lvalue. The constant part is kept apart, for the immediate field."""
        array = self.arrays[buffer.storage]
        if isinstance(offset, Scalar) and offset.constant:
            return f"{base}({array} + {self.text(offset - offset.constant)})[{offset.constant}]"
        return f"{array}[{self.bare(offset)}]"

    def space(self, buffer: Buffer) -> str:
        """What a pointer into it starts with."""
        return "__shared " * (buffer.is_shared and self._core.has_shared_space)

    def splits(self, spread: Spread) -> bool:
        """Whether a branch on such a value needs its split and join written out."""
        return spread == Spread.LANE and self._core.splits_by_hand

    @contextmanager
    def only_if(self, condition: Value) -> Iterator[None]:
        if condition is True:
            yield
        elif self.splits(spread_of(condition)):
            with self._page.nested(f"SIMT_IF({self.test(condition)})", "SIMT_ENDIF"):
                yield
        else:
            with self._page.nested(f"if ({self.bare(condition)}) {{"):
                yield

    def _define(self, atom: Atom, hint: str, text: str) -> str:
        self._page.names[atom] = name = self._page.new_name(hint)
        self._page.write(f"const {c_type(atom.kind)} {name} = {text};")
        return name

    def _atom(self, atom: Atom) -> str:
        if atom in self._page.names or atom.operator is Operator.VARIABLE:
            return self._page.names[atom]
        if atom.operator is Operator.GIVEN:
            return str(atom.detail)
        if atom.operator in LOADS:
            return self._load(atom)
        if atom.operator is Operator.NAMED:
            return self._define(atom, str(atom.detail), self.bare(atom.operands[0]))
        text = self._operation(atom)
        return self._define(atom, "part", text) if len(text) > _LONGEST else text

    def _operation(self, atom: Atom) -> str:
        operator, operands = atom.operator, atom.operands
        if operator is Operator.ASSUMED:
            return self.text(operands[0])
        if call := self._core.has_bf16 and bf16_call(atom, self._core):
            return f"{call.function}({', '.join(map(self.bare, call.operands))})"
        if (
            operator is Operator.TO_BITS
            and self._core.has_bf16
            and isinstance(bits := bf16_bits(operands[0]), Scalar)
        ):
            return f"int(unsigned({self.bare(bits)}) << 16)"
        if operator in _SYMBOLS:
            text = f"({self.text(operands[0])} {_SYMBOLS[operator]} {self.text(operands[1])})"
            has_two_values = operator in COMPARISONS or (atom.kind == "i32" and atom.high - atom.low == 1)
            return f"simt::opaque{text}" if has_two_values and atom.spread == Spread.LANE else text
        if operator is Operator.FLOORDIV and bounds(operands[0])[0] >= 0 and bounds(operands[1])[0] > 0:
            # Told that the quotient is small, clang would compare and branch instead of dividing.
            return f"int(unsigned(simt::opaque({self.bare(operands[0])})) / {self.text(operands[1])})"
        function = (_FLOAT_FUNCTIONS if atom.kind == "f32" else _INTEGER_FUNCTIONS)[operator]
        return f"{function.format(atom.detail)}({', '.join(map(self.bare, operands))})"

    def _load(self, atom: Atom) -> str:
        buffer, inside = source_of(atom).buffer, atom.operands[-1]
        offset = self._kernel.placed(buffer).offset(atom.operands[:-1])
        cast = f"*({self.space(buffer)}simt::Word *)&" * (atom.operator is Operator.LOAD_PAIR)
        if inside is True and cast and buffer.is_shared and isinstance(offset, Scalar):
            # Seeing the base's alignment, clang would `or` each constant into it, in a register of its own.
            base = f"simt::opaque(int(&{self.element(buffer, offset - offset.constant)}))"
            words = f"({self.space(buffer)}simt::Word *){base}"
            return self._define(atom, buffer.name, f"({words})[{offset.constant // 2}]")
        if inside is True:
            base = "simt::base" * (atom.operator is Operator.LOAD_PAIR and buffer.is_shared)
            return self._define(atom, buffer.name, cast + self.element(buffer, offset, base))
        if buffer.role is BufferRole.INPUT:
            # Nothing writes an input, so a lane that is outside can read near its start, with no branch.
            step = offset.constant if isinstance(offset, Scalar) else 0
            step = step if 0 <= step < math.prod(buffer.shape) - 1 and not (cast and step % 2) else 0
            element, zero = (
                cast + self.element(buffer, select(inside, offset - step, 0) + step),
                "0.0f" if atom.kind == "f32" else "0",
            )
            return self._define(atom, buffer.name, f"simt::select({self.bare(inside)}, {element}, {zero})")
        name = self._page.new_name(buffer.name)
        self._page.write(f"{c_type(atom.kind)} {name} = 0;")
        with self.only_if(inside):
            self._page.write(f"{name} = {cast}{self.element(buffer, offset)};")
        self._page.names[atom] = name
        return name
